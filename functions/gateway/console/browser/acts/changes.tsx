import type { ContextRecord, FieldState } from '../../../../../clients/typescript/src/index.ts';
import { Agent } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import { FieldSummary } from '../record/field-summary.tsx';

/** An item of a conflict's `stale`. */
export type Moved = Pick<FieldState, 'version' | 'value' | 'by'> & { field: string };

export function withMoved(record: ContextRecord, moved: Moved[]): ContextRecord {
  const states = moved.map(({ field, ...state }) => [field, state]);
  return { ...record, fields: { ...record.fields, ...Object.fromEntries(states) } };
}

interface ChangesProps {
  before: ContextRecord;
  now: ContextRecord;
  onAccept(): void;
}

/** What a conflict shows. The act stays barred until the person has taken this in. */
export function Changes({ before, now, onAccept }: ChangesProps): View {
  const changed = Object.entries(now.fields).filter(([name, { version }]) => before.fields[name]?.version !== version);
  return (
    <div class="notice warn stack">
      <b>Nothing was done, because the record changed after you saw it.</b>
      {changed.map(([name, state]) => (
        <dl key={name} class="change">
          <dt>
            <code>{name}</code> was
          </dt>
          <dd>
            <FieldSummary state={before.fields[name]} />
          </dd>
          <dt>and is now</dt>
          <dd>
            <FieldSummary state={state} />
            {state.by !== undefined && <Agent identity={state.by} worker={state.worker} />}
          </dd>
        </dl>
      ))}
      <div>
        <Button onClick={onAccept}>Review with these changes</Button>
      </div>
    </div>
  );
}
