import type { ContextRecord, FieldState } from '../../../../../clients/typescript/src/index.ts';
import { counted } from '../format.ts';
import { Download } from '../parts/file.tsx';
import { Counter, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { TaskDetails, TaskTag } from './task-state.tsx';

/** What a field of any mode holds. A field that the person may not read has no state, or only a version. */
export function FieldSummary({
  name,
  state,
  isWhole,
}: {
  name: string;
  state: FieldState | undefined;
  isWhole?: boolean;
}): View {
  if (state?.state !== undefined) {
    return (
      <div>
        <TaskTag task={state} />
        <TaskDetails task={state} />
      </div>
    );
  }
  if (state?.counter) return <Counter state={state} />;
  if (state?.value !== undefined) return <Value value={state.value} field={name} isWhole={isWhole} />;
  const last = state?.entries?.at(-1);
  if (!last) return <span class="muted">{state ? 'Not set' : 'You may not read it'}</span>;
  return (
    <div>
      <span class="muted">{counted(state?.count ?? 0, 'entry', 'entries')}, ending with</span>
      <Value value={last.value} isWhole={isWhole} />
    </div>
  );
}

interface FieldSummariesProps {
  heading: string;
  record: ContextRecord;
  names: string[];
  isWhole?: boolean;
}

export function FieldSummaries({ heading, record, names, isWhole }: FieldSummariesProps): View {
  return (
    <div class="summaries">
      <p class="label muted">{heading}</p>
      <dl class="change">
        {names.map((name) => (
          <div key={name}>
            <dt>
              <code>{name}</code>
            </dt>
            <dd>
              <FieldSummary name={name} state={record.fields[name]} isWhole={isWhole} />
              <Download id={record.id} field={name} value={record.fields[name]?.value} />
            </dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
