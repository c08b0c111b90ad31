import type { Child } from 'hono/jsx/dom';
import type { HistoryEvent, Premise, ValueState } from '../../../../../clients/typescript/src/index.ts';
import { counted } from '../format.ts';
import { once } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Agent } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import { Download } from '../parts/file.tsx';
import { Card } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { Counter, Evidence, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import type { RecordAddress } from './watch-record.ts';

interface ValueListProps {
  address: RecordAddress;
  reading: number;
  /** A field that the person may write and not read has no state. */
  values: { name: string; state?: ValueState; editButton?: Child }[];
  onShow(event: HistoryEvent): void;
}

export function ValueList({ address, reading, values, onShow }: ValueListProps): View {
  const staleCount = values.filter(({ state }) => state?.stale_premises).length;
  return (
    <Card
      title="Values"
      note={staleCount > 0 && <span class="tag warn">{counted(staleCount, 'stale conclusion')}</span>}
    >
      <ul class="rows">
        {values.map(({ name, state, editButton }) => (
          <li key={name} class={state?.stale_premises ? 'field stale' : 'field'} aria-label={name}>
            <div>
              <code>{name}</code> {Boolean(state?.version) && <span class="version">v{state?.version}</span>}
            </div>
            <div>
              {state?.value === undefined ? (
                <div class="muted">{state ? 'Not set' : 'You may write this, and not read it'}</div>
              ) : state.counter ? (
                <Counter state={state} />
              ) : (
                <Value value={state.value} field={name} />
              )}
              <Download id={address.id} field={name} value={state?.value} archived={address.archived} />
              <Evidence text={state?.evidence} />
              {state?.stale_premises?.map((premise) => (
                <StaleNote
                  key={`${premise.field} ${premise.version} ${reading}`}
                  address={address}
                  premise={premise}
                  onShow={onShow}
                />
              ))}
            </div>
            <div class="author">
              {state?.by !== undefined && <Agent identity={state.by} worker={state.worker} />}
              {state?.at !== undefined && (
                <span class="muted small">
                  {state.strength} · <RelativeTime time={state.at} />
                </span>
              )}
            </div>
            <div>{editButton}</div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

interface StaleNoteProps {
  address: RecordAddress;
  premise: Premise & { current_version: number };
  onShow(event: HistoryEvent): void;
}

/** Names the first change of the premise, which is the one that made the value stale. */
function StaleNote({ address: { records, id, archived }, premise, onShow }: StaleNoteProps): View {
  const { field, version, current_version } = premise;
  const { value: cause } = useLive(
    once(async (signal) => {
      const page = await records.history(id, { field, cursor: String(version), limit: 1, archived, signal });
      return page.events[0];
    }),
  );
  return (
    <p class="evidence stale-note">
      <span class="label">Stale</span> Relied on <code>{field}</code> v{version}, which is now v{current_version}.{' '}
      {cause && (
        <span>
          First changed by <Agent identity={cause.by} worker={cause.worker} /> <RelativeTime time={cause.at} />.{' '}
          <Button onClick={() => onShow(cause)}>Show that change</Button>
        </span>
      )}
    </p>
  );
}
