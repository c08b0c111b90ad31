import type { ContextRecord, HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import type { Actor } from '../parts/agent.tsx';

/** An event in its place. Columns follow the order of events and not the clock, since agents work in bursts. */
export interface Mark {
  event: HistoryEvent;
  column: number;
  lane: number;
  /** The field's current value, one of whose premises has moved. */
  isStale: boolean;
}

export interface LeaseSpan {
  claim: HistoryEvent;
  lane: number;
  /** The columns of its claim and of its end. Each is missing if that is not on this page. */
  from?: number;
  to?: number;
  outcome: 'held' | 'released' | 'lapsed';
  /** Leases that one lane holds at once each get a level of their own. 0 is the lane's rail. */
  level: number;
}

/** From the write of a premise to the write that relied on it. */
export interface PremiseLink {
  from: Mark;
  to: Mark;
  isStale: boolean;
}

export interface Layout {
  lanes: Actor[];
  marks: Mark[];
  leases: LeaseSpan[];
  links: PremiseLink[];
}

export function laneKey({ by, worker }: HistoryEvent): string {
  return JSON.stringify([by, worker]);
}

export function movesLease({ action }: HistoryEvent): boolean {
  return ['claim', 'release', 'cancel', 'reopen', 'admin'].includes(action);
}

/** `known` has the events that begin and end the page's leases. `laneOrder` has the key of every event's lane. */
export function layOut(
  events: HistoryEvent[],
  known: HistoryEvent[],
  record: ContextRecord,
  laneOrder: string[],
): Layout {
  const fields = new Map(Object.entries(record.fields));
  const staleFieldsOf = ({ field, version }: HistoryEvent): string[] => {
    const state = field === undefined ? undefined : fields.get(field);
    return (state?.version === version && state.stale_premises?.map((premise) => premise.field)) || [];
  };

  const spans = spansOn(events, known, record);
  const acting = [...events, ...spans.map(({ claim }) => claim)];
  const actors = new Map(acting.map((event) => [laneKey(event), { identity: event.by, worker: event.worker }]));
  const keys = [...new Set([...laneOrder, ...actors.keys()])].filter((key) => actors.has(key));
  const marks = events.map(
    (event, column): Mark => ({
      event,
      column,
      lane: keys.indexOf(laneKey(event)),
      isStale: staleFieldsOf(event).length > 0,
    }),
  );

  const writes = new Map(
    marks.filter(({ event }) => event.action === 'write').map((mark) => [mark.event.version, mark]),
  );
  const links = marks.flatMap((to) =>
    (to.event.premises ?? []).flatMap(({ field, version }): PremiseLink[] => {
      const from = writes.get(version);
      return from ? [{ from, to, isStale: staleFieldsOf(to.event).includes(field) }] : [];
    }),
  );
  return { lanes: keys.flatMap((key) => actors.get(key) ?? []), marks, leases: stacked(spans, keys), links };
}

type Span = Omit<LeaseSpan, 'lane' | 'level'>;

/** The leases of which some part falls among these events, oldest first. */
function spansOn(events: HistoryEvent[], known: HistoryEvent[], record: ContextRecord): Span[] {
  const columns = new Map(events.map(({ version }, column) => [version, column]));
  const [first, last] = [events[0]?.version ?? 0, events.at(-1)?.version ?? 0];
  const moves = known.filter(movesLease).sort((one, other) => one.version - other.version);
  return moves.flatMap((claim): Span[] => {
    const { action, field = '', version } = claim;
    if (action !== 'claim' || version > last) return [];
    const end = moves.find((event) => event.field === field && event.version > version);
    if (end && end.version < first) return [];
    const task = record.fields[field];
    // The record and the history are two reads, so either may be the newer.
    const hasLapsed = end ? followsLapse(end) : task?.version === version && !task.owner;
    const outcome = hasLapsed ? 'lapsed' : end ? 'released' : 'held';
    return [{ claim, from: columns.get(version), to: end && columns.get(end.version), outcome }];
  });
}

/** Of the first event after a claim. A task that is held can be neither claimed nor reopened. */
export function followsLapse({ action, former_owner }: HistoryEvent): boolean {
  return action === 'claim' || action === 'reopen' || former_owner !== undefined;
}

function stacked(spans: Span[], laneKeys: string[]): LeaseSpan[] {
  const leases: LeaseSpan[] = [];
  for (const span of spans) {
    const lane = laneKeys.indexOf(laneKey(span.claim));
    const taken = leases
      .filter((other) => other.lane === lane && (other.to ?? Infinity) > (span.from ?? -1))
      .map(({ level }) => level);
    let level = 0;
    while (taken.includes(level)) level++;
    leases.push({ ...span, lane, level });
  }
  return leases;
}
