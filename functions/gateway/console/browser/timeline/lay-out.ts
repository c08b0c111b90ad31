import type { ContextRecord, HistoryEvent } from '../../../../../clients/typescript/src/index.ts';

export interface Lane {
  identity: string;
  worker?: string;
}

/** An event in its place. Columns follow the order of events and not the clock, since agents work in bursts. */
export interface Mark {
  event: HistoryEvent;
  column: number;
  lane: number;
  /** For a claim: the lane whose lapsed lease it replaced. */
  tookOverFrom?: Lane;
  /** The field's current value, one of whose premises has moved. */
  isStale: boolean;
}

export interface LeaseSpan {
  claim: Mark;
  /** Missing while nothing has followed the claim. */
  end?: Mark;
  outcome: 'held' | 'released' | 'lapsed';
}

/** From the write of a premise to the write that relied on it. */
export interface PremiseLink {
  from: Mark;
  to: Mark;
  isStale: boolean;
}

export interface Layout {
  lanes: Lane[];
  marks: Mark[];
  leases: LeaseSpan[];
  links: PremiseLink[];
}

export function layOut(events: HistoryEvent[], record: ContextRecord): Layout {
  const fields = new Map(Object.entries(record.fields));
  const staleFieldsOf = ({ field, version }: HistoryEvent): string[] => {
    const state = field === undefined ? undefined : fields.get(field);
    return (state?.version === version && state.stale_premises?.map((premise) => premise.field)) || [];
  };

  const lanes: Lane[] = [];
  const marks = events.map((event, column): Mark => {
    const known = lanes.findIndex(({ identity, worker }) => identity === event.by && worker === event.worker);
    const lane = known >= 0 ? known : lanes.push({ identity: event.by, worker: event.worker }) - 1;
    return { event, column, lane, isStale: staleFieldsOf(event).length > 0 };
  });

  const leases = marks
    .filter(({ event }) => event.action === 'claim')
    .map((claim): LeaseSpan => {
      const { field = '', version } = claim.event;
      const end = marks.find(({ event }) => event.field === field && event.version > version);
      const task = fields.get(field);
      // The record and the history are two reads, so either may be the newer.
      if (!end) return { claim, outcome: task?.version === version && !task.owner ? 'lapsed' : 'held' };
      if (end.event.action !== 'claim') return { claim, end, outcome: 'released' };
      if (end.lane !== claim.lane) end.tookOverFrom = lanes[claim.lane];
      return { claim, end, outcome: 'lapsed' };
    });

  const links = marks.flatMap((to) =>
    (to.event.premises ?? []).flatMap(({ field, version }): PremiseLink[] => {
      const from = marks.find(({ event }) => event.action === 'write' && event.version === version);
      return from ? [{ from, to, isStale: staleFieldsOf(to.event).includes(field) }] : [];
    }),
  );
  return { lanes, marks, leases, links };
}
