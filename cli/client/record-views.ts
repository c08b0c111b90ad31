import type { ContextRecord, FieldState, HistoryEvent } from '../../clients/typescript/src/index.ts';
import { plain, showList, showValue, span, table } from './output.ts';

const LIST_CELL = 30;
const WIDE_CELL = 80;
const LIST_COLUMNS = 6;
const SHOWN_ENTRIES = 10;

export function recordLines({
  class: className,
  id,
  created_at,
  expires_at,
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
  return [
    ...table([
      ['Record:', `${className}/${id}`],
      ['Created:', created_at],
      ['Expires:', expires_at ?? '<never>'],
      ['Checkpoints:', showList(Object.keys(checkpoints))],
    ]),
    '',
    ...table([['FIELD', 'VERSION', 'BY', 'AGE', 'VALUE'], ...rows]),
    ...section('Evidence', evidence),
    ...states.flatMap(([name, { entries = [], count = 0 }]) => {
      const shown = entries
        .slice(-SHOWN_ENTRIES)
        .map(({ by, at, value }) => [span(at), by, showValue(value, WIDE_CELL)]);
      return section(count > shown.length ? `${name} (last ${shown.length} of ${count})` : name, shown);
    }),
  ];
}

export function listLines(records: ContextRecord[], chosen: string[] | undefined): string[] {
  const names = chosen ?? Object.keys(records[0]?.fields ?? {}).slice(0, LIST_COLUMNS);
  const rows = records.map(({ id, fields, created_at }) => {
    const states = new Map(Object.entries(fields));
    return [id, ...names.map((name) => summary(states.get(name) ?? { version: 0 }, LIST_CELL)), span(created_at)];
  });
  return rows.length > 0 ? table([['ID', ...names.map((name) => name.toUpperCase()), 'AGE'], ...rows]) : [];
}

export const EVENT_HEADER = ['TIME', 'VERSION', 'BY', 'ACTION', 'FIELD', 'VALUE'];

export function eventRow(event: HistoryEvent): string[] {
  const { at, version, by, worker, action, field, role, value, evidence } = event;
  const detail = [
    value !== undefined && showValue(value, WIDE_CELL),
    event.lease_seconds && `for ${event.lease_seconds}s`,
    event.done && 'done',
    event.retry_after_seconds && `retry after ${event.retry_after_seconds}s`,
    evidence && `(evidence: ${showValue(evidence, WIDE_CELL)})`,
  ];
  const writer = worker ? `${by} (${worker})` : by;
  return [
    at.replace(/\.\d+/, ''),
    String(version),
    writer,
    action,
    field ?? role ?? '',
    detail.filter(Boolean).join(' '),
  ];
}

function summary(state: FieldState, longest: number): string {
  if (state.omitted) return '<too large for a list>';
  if (state.entries) return state.count === 1 ? '1 entry' : `${state.count} entries`;
  if (state.attempts === undefined) return showValue(state.value, longest);
  if (state.expires_at) return `held for ${span(state.expires_at)}`;
  return state.done ? 'done' : 'free';
}

function section(title: string, rows: string[][]): string[] {
  return rows.length > 0 ? ['', `${plain(title)}:`, ...table(rows).map((line) => `  ${line}`)] : [];
}
