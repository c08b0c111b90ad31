import type { Checkpoint, ClassDescription, ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { Agent } from '../parts/agent.tsx';
import { Card } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { Sections } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';

interface CheckpointListProps {
  saved: ContextRecord['checkpoints'];
  rules: ClassDescription['checkpoint'] | undefined;
}

export function CheckpointList({ saved, rules }: CheckpointListProps): View | null {
  const byRole = new Map(Object.entries(saved));
  const roles = [...new Set([...byRole.keys(), ...(rules?.required ?? [])])];
  if (roles.length === 0) return null;
  return (
    <Card title="Checkpoints">
      <ul class="rows">
        {roles.map((role) => {
          const checkpoint = byRole.get(role);
          return (
            <li key={role} class="saved" aria-label={role}>
              <div class="spread">
                <code>{role}</code>
                {checkpoint ? (
                  <span>
                    {checkpoint.by !== undefined && <Agent identity={checkpoint.by} />}{' '}
                    <span class="muted small">
                      <RelativeTime time={checkpoint.at} />
                    </span>
                  </span>
                ) : (
                  <span class="tag warn">needed to resolve</span>
                )}
              </div>
              {checkpoint && <CheckpointText checkpoint={checkpoint} />}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function CheckpointText({ checkpoint: { sections, omitted } }: { checkpoint: Checkpoint }): View {
  if (omitted) return <p class="muted">The record is too large for one reply. The timeline has this text.</p>;
  if (!sections) return <p class="muted">Its text is for those who can read all that this role can.</p>;
  return <Sections sections={sections} />;
}
