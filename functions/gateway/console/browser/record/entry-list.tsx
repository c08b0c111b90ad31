import type { AppendState } from '../../../../../clients/typescript/src/index.ts';
import { counted } from '../format.ts';
import { Agent } from '../parts/agent.tsx';
import { Card } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { Evidence, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';

/** An append field. */
export function EntryList({ name, state }: { name: string; state: Partial<AppendState> }): View {
  const { entries = [], count = 0 } = state;
  const total = counted(count, 'entry', 'entries');
  return (
    <Card title={name} note={entries.length < count ? `The last ${entries.length} of ${total}` : total}>
      <ol class="rows">
        {entries.map((entry) => (
          <li key={entry.version} class="entry">
            <div>
              <Value value={entry.value} />
              <Evidence text={entry.evidence} />
            </div>
            <div class="author">
              <Agent identity={entry.by} />
              <span class="muted small">
                <RelativeTime time={entry.at} />
              </span>
            </div>
          </li>
        ))}
      </ol>
    </Card>
  );
}
