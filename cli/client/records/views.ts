import type {
  Child,
  ContextRecord,
  FeedEvent,
  FieldState,
  FreeTask,
  HistoryEvent,
  Lease,
  ListedRecord,
} from '../../../clients/typescript/src/index.ts';
import { causeOf } from '../../../clients/typescript/src/tasks/failure-cause.ts';
import { plain, showList, showValue, span, table } from '../output.ts';

const LIST_CELL = 30;
const WIDE_CELL = 80;
const ERROR_CELL = 400;
const LIST_COLUMNS = 6;
const SHOWN_ENTRIES = 10;

export function recordLines({
  class: className,
  id,
  created_at,
  expires_at,
  parent,
  fields,
  checkpoints,
}: ContextRecord): string[] {
  const states = Object.entries(fields);
  const rows = states.map(([name, state]) => {
    const { by, at } = state.entries?.at(-1) ?? state;
    const stale = state.stale_premises?.length
      ? ` (stale: ${state.stale_premises.map(({ field }) => field).join(', ')} moved)`
      : '';
    return [
      name,
      String(state.version),
      by ?? state.owner ?? '',
      at ? span(at) : '',
      summary(state, WIDE_CELL) + stale,
    ];
  });
  const evidence = states.flatMap(([name, state]) =>
    state.evidence ? [[`${name}:`, showValue(state.evidence, WIDE_CELL)]] : [],
  );
  const errors = states.flatMap(([name, { last_error }]) =>
    last_error ? [[`${name}:`, showCause(last_error, ERROR_CELL)]] : [],
  );
  return [
    ...table([
      ['Record:', `${className}/${id}`],
      ...(parent ? [['Parent:', `${parent.class}/${parent.id} (${parent.task})`]] : []),
      ['Created:', created_at],
      ['Expires:', expires_at ?? '<never>'],
      ['Checkpoints:', showList(Object.keys(checkpoints))],
    ]),
    '',
    ...table([['FIELD', 'VERSION', 'BY', 'AGE', 'VALUE'], ...rows]),
    ...section('Evidence', evidence),
    ...section('Last errors', errors),
    ...states.flatMap(([name, { entries = [], count = 0 }]) => {
      const shown = entries
        .slice(-SHOWN_ENTRIES)
        .map(({ by, at, value }) => [span(at), by, showValue(value, WIDE_CELL)]);
      return section(count > shown.length ? `${name} (last ${shown.length} of ${count})` : name, shown);
    }),
  ];
}

/** The first fields, but never at the cost of a task: its state is what people look for. */
function defaultColumns(fields: Record<string, FieldState>): string[] {
  const names = Object.keys(fields);
  const isTask = (name: string): boolean => fields[name]?.attempts !== undefined;
  const shown = [...names.filter(isTask), ...names.filter((name) => !isTask(name))].slice(0, LIST_COLUMNS);
  return names.filter((name) => shown.includes(name));
}

export function listLines(records: ListedRecord[], chosen: string[] | undefined): string[] {
  const names = chosen ?? defaultColumns(records[0]?.fields ?? {});
  const rows = records.map(({ id, fields, created_at, snippet = '' }) => {
    const states = new Map(Object.entries(fields));
    const cells = names.map((name) => summary(states.get(name) ?? { version: 0 }, LIST_CELL));
    return [id, ...cells, span(created_at), snippet];
  });
  const match = records.some(({ snippet }) => snippet) ? 'MATCH' : '';
  return rows.length > 0 ? table([['ID', ...names.map((name) => name.toUpperCase()), 'AGE', match], ...rows]) : [];
}

export function leaseLines(leases: ({ id: string } & (Lease | FreeTask))[]): string[] {
  const rows = leases.map(({ id, version, owner, expires_at, ...lease }) => [
    id,
    String(version),
    owner ?? '<none>',
    expires_at ?? '<none>',
    ...('token' in lease && lease.token ? [lease.token] : []),
  ]);
  return table([['ID', 'VERSION', 'OWNER', 'EXPIRES', 'TOKEN'].slice(0, rows[0]?.length ?? 4), ...rows]);
}

export function stepLines(steps: { name: string; value: unknown; at: string }[]): string[] {
  const rows = steps.map(({ name, value, at }) => [name, span(at), showValue(value, WIDE_CELL)]);
  return table([['STEP', 'AGE', 'VALUE'], ...rows]);
}

export function childLines(children: Child[], fields: string[] = []): string[] {
  const rows = children.map(({ class: className, id, state, last_error, record }) => [
    `${className}/${id}`,
    state,
    ...fields.map((name) => summary(record?.fields[name] ?? { version: 0 }, LIST_CELL)),
    last_error ? showCause(last_error, WIDE_CELL) : '',
  ]);
  return table([['CHILD', 'STATE', ...fields.map((name) => name.toUpperCase()), 'LAST ERROR'], ...rows]);
}

export function eventHeader(withIds: boolean): string[] {
  return ['TIME', ...(withIds ? ['ID'] : []), 'VERSION', 'BY', 'ACTION', 'FIELD', 'VALUE'];
}

export function eventRow(event: HistoryEvent | FeedEvent): string[] {
  const { at, version, by = '', worker, action, field, role, value, evidence } = event;
  const detail = [
    event.add && `+${event.add}${value === undefined ? '' : ' ='}`,
    value !== undefined && showValue(value, WIDE_CELL),
    event.unset && '<unset>',
    event.lease_seconds && `for ${event.lease_seconds}s`,
    event.former_owner && `after ${event.former_owner}`,
    'owner' in event && `of ${event.owner}`,
    event.upstream && `${event.upstream} ${event.method} ${event.path} ${event.status ?? '-'} cost ${event.cost}`,
    event.cut_off && 'cut off',
    event.done && 'done',
    event.failed && 'failed',
    event.waiting && 'waiting',
    event.blocked && 'blocked',
    event.retry_after_seconds && `retry after ${event.retry_after_seconds}s`,
    evidence && `(evidence: ${(event.failed ? showCause : showValue)(evidence, WIDE_CELL)})`,
  ];
  return [
    at.replace(/\.\d+/, ''),
    ...('id' in event ? [event.id] : []),
    String(version),
    worker ? `${by} (${worker})` : by,
    action,
    field ?? role ?? '',
    detail.filter(Boolean).join(' '),
  ];
}

function summary(state: FieldState, longest: number): string {
  if (state.omitted) return '<too large>';
  if (state.max !== undefined) return `${state.value} of ${state.max}`;
  if (state.entries) return state.count === 1 ? '1 entry' : `${state.count} entries`;
  return showValue(state.attempts === undefined ? state.value : taskSummary(state), longest);
}

function taskSummary({ state, expires_at, available_at, waiting_for = [], until, failures }: FieldState): string {
  if (until) {
    const causes = [until.children && 'children', ...(until.fields ?? []), until.at && span(until.at)];
    return `waiting for ${causes.filter(Boolean).join(' or ')}`;
  }
  if (expires_at) return `held for ${span(expires_at)}`;
  if (available_at) return `delayed for ${span(available_at)}`;
  if (state === 'blocked' && waiting_for.length > 0) {
    return `blocked by ${waiting_for.map((each) => each.field ?? `${each.id ?? each.task} (${each.state})`).join(', ')}`;
  }
  if (state === 'failed' && failures) return failures === 1 ? 'failed once' : `failed ${failures} times`;
  return state ?? '';
}

function showCause(error: string, longest: number): string {
  return showValue(causeOf(error), longest);
}

function section(title: string, rows: string[][]): string[] {
  return rows.length > 0 ? ['', `${plain(title)}:`, ...table(rows).map((line) => `  ${line}`)] : [];
}
