import type { ContextRecord, FieldState } from '../../../../../clients/typescript/src/index.ts';
import { valueText } from '../format.ts';
import { Agent } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import { Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { FieldSummary } from '../record/field-summary.tsx';
import { differingParts } from './difference.ts';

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
        <Change key={name} name={name} before={before.fields[name]} now={state} />
      ))}
      <div>
        <Button onClick={onAccept}>Review with these changes</Button>
      </div>
    </div>
  );
}

function Change({ name, before, now }: { name: string; before: FieldState | undefined; now: FieldState }): View {
  const hasValues = before?.value !== undefined && now.value !== undefined;
  const parts = hasValues ? differingParts(valueText(before.value), valueText(now.value)) : undefined;
  const side = (state: FieldState | undefined, part: string | undefined): View =>
    part === undefined ? (
      <FieldSummary name={name} state={state} />
    ) : (
      <Value value={state?.value} field={name} excerpt={part} />
    );
  return (
    <dl class="change">
      <dt>
        <code>{name}</code> was
      </dt>
      <dd>{side(before, parts?.[0])}</dd>
      <dt>and is now</dt>
      <dd>
        {side(now, parts?.[1])}
        {now.by !== undefined && <Agent identity={now.by} worker={now.worker} />}
      </dd>
    </dl>
  );
}
