import type { ContextRecord, FieldState } from '../../../../../clients/typescript/src/index.ts';
import { counted, valueText } from '../format.ts';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';
import { TaskTag } from '../record/task-list.tsx';
import { hrefOf } from '../route.ts';

const LONGEST_CELL = 200;

export function RecordTable({ records, archived }: { records: ContextRecord[]; archived?: boolean }): View {
  const names = Object.keys(records[0]?.fields ?? {});
  return (
    <div class="scroller">
      <table class="records" aria-label="Records">
        <thead>
          <tr>
            <th scope="col">Id</th>
            {names.map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
            <th scope="col">Created</th>
          </tr>
        </thead>
        <tbody>
          {records.map((record) => (
            <tr key={record.id}>
              <th scope="row">
                <a href={hrefOf({ page: 'record', name: record.class, id: record.id, archived })}>{record.id}</a>
              </th>
              {Object.entries(record.fields).map(([name, state]) => (
                <td key={name}>
                  <Cell state={state} />
                </td>
              ))}
              <td class="muted">
                <RelativeTime time={record.created_at} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Cell({ state }: { state: FieldState }): View {
  if (state.attempts !== undefined) return <TaskTag task={state} />;
  if (state.version === 0) return <span class="muted">–</span>;
  if (state.count !== undefined) return <span class="muted">{counted(state.count, 'entry', 'entries')}</span>;
  if (state.omitted) return <span class="muted">Too large for this list</span>;
  const text = valueText(state.value).slice(0, LONGEST_CELL);
  return (
    <span title={text}>
      {state.stale_premises && <span class="tag warn">stale</span>} <bdi>{text}</bdi>
    </span>
  );
}
