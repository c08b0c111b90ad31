import type { HttpCaller } from '../../../support/http-caller.ts';

type Answer = Awaited<ReturnType<HttpCaller['send']>>;

/** One call, from its first try to its answer. */
export interface Call {
  client: string;
  /** What the workload calls this kind of call. */
  label: string;
  method: string;
  path: string;
  body?: Answer['body'];
  /** Ticks of the journal's clock. A call precedes another if its end is less than the other's start. */
  start: number;
  end: number;
  /** Tries that got a 503 or no reply. Any of them may take effect, even after a later one was refused. */
  lost: number;
  /** `OK`, the code of a refusal, or `UNKNOWN` for a call that was lost and not repeated. */
  outcome: string;
  reply?: Answer['body'];
}

export interface Edit {
  edition: 'wide' | 'narrow';
  start: number;
  end: number;
}

/** All that a run saw. It is plain data, and the checks need nothing else. */
export interface Journal {
  clock: number;
  calls: Call[];
  edits: Edit[];
}

export function callsOf(journal: Journal, ...labels: string[]) {
  return journal.calls.filter(({ label }) => labels.includes(label));
}

export const isOk = (call: Call) => call.outcome === 'OK';

/** The events of a record, as read once everything had stopped. */
export function finalHistory(journal: Journal, record: string) {
  return callsOf(journal, 'final history')
    .filter(({ path }) => path.startsWith(`${record}/history`))
    .flatMap(({ reply }) => reply.events);
}

/** The edition in force for the whole of a call, unless an edit overlapped it. */
export function editionDuring({ edits }: Journal, call: Call) {
  const last = edits.findLast(({ start }) => start < call.end);
  return last && last.end < call.start ? last.edition : undefined;
}

/** Pairs of calls in which the one that began after the other had ended has the lower rank. */
export function backInTime(ranked: { call: Call; rank: number }[]) {
  const byEnd = ranked.toSorted((a, b) => a.call.end - b.call.end);
  const pairs: [earlier: Call, later: Call][] = [];
  let [ended, highest] = [0, undefined as (typeof ranked)[number] | undefined];
  for (const later of ranked.toSorted((a, b) => a.call.start - b.call.start)) {
    for (; byEnd[ended].call.end < later.call.start; ended++) {
      if (!highest || byEnd[ended].rank > highest.rank) highest = byEnd[ended];
    }
    if (highest && later.rank < highest.rank) pairs.push([highest.call, later.call]);
  }
  return pairs;
}

/** Enough to find the call in a saved journal. */
export const nameOf = ({ client, label, start }: Call) => `${client}'s ${label} at tick ${start}`;
