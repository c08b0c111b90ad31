import { useRef } from 'hono/jsx/dom';
import type { FieldState, RecordPage } from '../../../../../clients/typescript/src/index.ts';
import { causeOf } from '../../../../../clients/typescript/src/tasks/failure-cause.ts';
import { counted, inOwnDirection } from '../format.ts';
import { Agent, actorOf } from '../parts/agent.tsx';
import { Scroller } from '../parts/scroller.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { useDrawn } from '../parts/use-drawn.ts';
import { Counter, ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { TaskTag } from '../record/task-state.tsx';
import { hrefOf } from '../route.ts';
import type { Selection } from './use-selection.ts';

interface RecordTableProps {
  records: RecordPage['records'];
  archived?: boolean;
  /** The fields whose columns come first, since the person has asked about them. */
  first: string[];
  /** Absent where the person can do nothing with one. */
  selection?: Selection;
}

export function RecordTable({ records, archived, first, selection }: RecordTableProps): View {
  // Roles that are limited to some records may read other fields on each.
  const names = [...new Set(records.flatMap(({ fields }) => Object.keys(fields)))].sort(
    (one, other) => Number(first.includes(other)) - Number(first.includes(one)),
  );
  const isSearch = records.some(({ snippet }) => snippet !== undefined);
  return (
    <Scroller label="Columns">
      <table class="records" aria-label="Records">
        <thead>
          <tr>
            <th scope="col">
              <span class="named">
                {selection && <Tick selection={selection} records={records} label="Select this page" />} Id
              </span>
            </th>
            {isSearch && <th scope="col">Match</th>}
            {names.map((name) => (
              <th key={name} scope="col">
                <bdi>{name}</bdi>
              </th>
            ))}
            <th scope="col">Created</th>
          </tr>
        </thead>
        <tbody>
          {records.map((record) => (
            <tr key={record.id}>
              <th scope="row" aria-label={record.id}>
                <span class="named">
                  {selection && <Tick selection={selection} records={[record]} label={`Select ${record.id}`} />}
                  <a href={hrefOf({ page: 'record', name: record.class, id: record.id, archived })} dir="auto">
                    {record.id}
                  </a>
                </span>
              </th>
              {isSearch && (
                <td class="snippet">
                  <bdi>{record.snippet}</bdi>
                </td>
              )}
              {names.map((name) => (
                <td key={name} class={record.fields[name]?.state === undefined ? undefined : 'wide'}>
                  <Cell
                    name={name}
                    state={Object.hasOwn(record.fields, name) ? record.fields[name] : undefined}
                    archived={archived}
                  />
                </td>
              ))}
              <td class="muted">
                <RelativeTime time={record.created_at} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

function Tick({
  selection,
  records,
  label,
}: {
  selection: Selection;
  records: RecordPage['records'];
  label: string;
}): View {
  const box = useRef<HTMLInputElement>(null);
  const isTicked = records.every(({ id }) => selection.has(id));
  // The attribute stops counting once the person has used the box.
  useDrawn(() => {
    if (box.current) box.current.checked = isTicked;
  }, [isTicked]);
  return <input ref={box} type="checkbox" aria-label={label} onClick={() => selection.set(records, !isTicked)} />;
}

function Cell({ name, state, archived }: { name: string; state: FieldState | undefined; archived?: boolean }): View {
  if (!state) return <span class="muted">You may not read it</span>;
  if (state.counter) return <Counter state={state} />;
  if (state.state !== undefined) {
    if (archived) return <TaskTag task={state} archived />;
    const awaited = state.waiting_for?.map(
      ({ id, task, field, state }) => field ?? `${inOwnDirection(id ?? task ?? '')} (${state})`,
    );
    return (
      <span>
        <TaskTag task={state} /> {awaited && awaited.length > 0 && <ValuePreview value={`by ${awaited.join(', ')}`} />}
        {state.owner && <Agent {...actorOf(state.owner)} />}
        {state.last_error && !state.owner && state.state !== 'done' && (
          <ValuePreview value={causeOf(state.last_error)} />
        )}
      </span>
    );
  }
  if (state.count) return <span class="muted">{counted(state.count, 'entry', 'entries')}</span>;
  if (state.omitted) return <span class="muted">Too large for this list</span>;
  if (state.value === undefined) return <span class="muted">–</span>;
  return (
    <span>
      {state.stale_premises && <span class="tag warn">stale</span>} <ValuePreview value={state.value} field={name} />
    </span>
  );
}
