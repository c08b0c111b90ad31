const MS_FOR_A_CALL = 2;
const MS_FOR_A_READ = 2;
const LONGEST_REST_FOR_CALLS_MS = 250;
const LONGEST_REST_MS = 1000;

/**
 * The calls that wait on a topic look at the database together, in rounds. Equal reads of a round are one read. A rest
 * follows each round, in proportion to its size, so a busy topic with many waiters leaves time for its writers. The
 * first change after a quiet spell meets no rest.
 */
export interface Rounds {
  /** Runs `read` in the next round. Urgent reads have rounds of their own, without rests. */
  run<Result>(key: unknown, read: () => Promise<Result>, isUrgent: boolean): Promise<Result>;
}

interface Round {
  calls: number;
  reads: Map<unknown, Promise<unknown>>;
  started: Promise<void>;
}

export function createRounds(): Rounds {
  let restUntil = 0;
  let regular: Round | undefined;
  let urgent: Round | undefined;

  function schedule(milliseconds: number, onStart: (round: Round) => void): Round {
    const due = new Promise((resolve) =>
      milliseconds >= 1 ? setTimeout(resolve, milliseconds) : setImmediate(resolve),
    );
    const round: Round = { calls: 0, reads: new Map(), started: due.then(() => onStart(round)) };
    return round;
  }

  function nextRegular(): Round {
    regular ??= schedule(restUntil - performance.now(), ({ calls, reads }) => {
      regular = undefined;
      const rest = Math.min(calls * MS_FOR_A_CALL, LONGEST_REST_FOR_CALLS_MS) + reads.size * MS_FOR_A_READ;
      restUntil = performance.now() + Math.min(rest, LONGEST_REST_MS);
    });
    return regular;
  }

  function nextUrgent(): Round {
    urgent ??= schedule(0, () => {
      urgent = undefined;
    });
    return urgent;
  }

  return {
    run<Result>(key: unknown, read: () => Promise<Result>, isUrgent: boolean) {
      const round = isUrgent ? nextUrgent() : nextRegular();
      round.calls++;
      const result = round.reads.get(key) ?? round.started.then(read);
      round.reads.set(key, result);
      return result as Promise<Result>;
    },
  };
}
