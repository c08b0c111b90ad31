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
  claim: Mark;
  /** Missing while nothing on this page has followed the claim. */
  end?: Mark;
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

/** `laneOrder` has the key of every event's lane, and may have others. */
export function layOut(events: HistoryEvent[], record: ContextRecord, laneOrder: string[]): Layout {
  const fields = new Map(Object.entries(record.fields));
  const staleFieldsOf = ({ field, version }: HistoryEvent): string[] => {
    const state = field === undefined ? undefined : fields.get(field);
    return (state?.version === version && state.stale_premises?.map((premise) => premise.field)) || [];
  };

  const actors = new Map(events.map((event) => [laneKey(event), { identity: event.by, worker: event.worker }]));
  const keys = laneOrder.filter((key) => actors.has(key));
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
  return { lanes: keys.flatMap((key) => actors.get(key) ?? []), marks, leases: leasesOf(marks, record), links };
}

function leasesOf(marks: Mark[], record: ContextRecord): LeaseSpan[] {
  const leases: LeaseSpan[] = [];
  for (const claim of marks.filter(({ event }) => event.action === 'claim')) {
    const { field = '', version } = claim.event;
    const end = marks.find(({ event }) => event.field === field && event.version > version);
    const task = record.fields[field];
    // The record and the history are two reads, so either may be the newer.
    const hasLapsed = end ? end.event.action === 'claim' : task?.version === version && !task.owner;
    const taken = leases
      .filter((other) => other.claim.lane === claim.lane && (other.end?.column ?? Infinity) > claim.column)
      .map(({ level }) => level);
    let level = 0;
    while (taken.includes(level)) level++;
    leases.push({ claim, end, level, outcome: hasLapsed ? 'lapsed' : end ? 'released' : 'held' });
  }
  return leases;
}
