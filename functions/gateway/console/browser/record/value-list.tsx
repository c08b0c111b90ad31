import type { ValueState } from '../../../../../clients/typescript/src/index.ts';
import { counted } from '../format.ts';
import { Agent } from '../parts/agent.tsx';
import { Card } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { Evidence, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';

export function ValueList({ values }: { values: [name: string, state: ValueState][] }): View {
  const staleCount = values.filter(([, state]) => state.stale_premises).length;
  return (
    <Card
      title="Values"
      note={staleCount > 0 && <span class="tag warn">{counted(staleCount, 'stale conclusion')}</span>}
    >
      <ul class="rows">
        {values.map(([name, state]) => (
          <li key={name} class={state.stale_premises ? 'field stale' : 'field'} aria-label={name}>
            <div>
              <code>{name}</code> {state.version > 0 && <span class="version">v{state.version}</span>}
            </div>
            <Content state={state} />
            {state.by !== undefined && state.at !== undefined && (
              <div class="author">
                <Agent identity={state.by} />
                <span class="muted small">
                  {state.strength} · <RelativeTime time={state.at} />
                </span>
              </div>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Content({ state }: { state: ValueState }): View {
  if (state.version === 0) return <div class="muted">Not set</div>;
  if (state.omitted) return <div class="muted">Left out, because the whole record is too large for one reply</div>;
  return (
    <div>
      <Value value={state.value} />
      <Evidence text={state.evidence} />
      {state.stale_premises?.map(({ field, version, current_version }) => (
        <p key={field} class="evidence">
          <span class="label">Stale</span> Relied on <code>{field}</code> v{version}, which is now v{current_version}.
        </p>
      ))}
    </div>
  );
}
