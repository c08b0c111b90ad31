import type { HistoryEvent, TaskState } from '../../../../../clients/typescript/src/index.ts';
import { followsLapse, movesLease } from '../timeline/lay-out.ts';

/** Times are in milliseconds. */
export interface Interval {
  from: number;
  to: number;
}

export interface Step {
  name: string;
  value: unknown;
  at: string;
}

export type Ending = 'held' | 'done' | 'failed' | 'lapsed' | 'cancelled' | 'released' | 'waiting';

export type Period = Interval &
  (
    | { kind: 'run'; claim: HistoryEvent; ending: Ending }
    | { kind: 'wait'; isOver: boolean }
    | { kind: 'step'; step: Step }
  );

const timeOf = ({ at }: { at: string }): number => Date.parse(at);

/** A task's runs, waits and steps, by their start. `events` are the task's, oldest first. */
export function periodsOf(events: HistoryEvent[], steps: Step[], task: Partial<TaskState>, now: number): Period[] {
  const moves = events.filter(movesLease);
  const periods = moves.flatMap((event, index): Period[] => {
    const next = moves[index + 1];
    const [from, to] = [timeOf(event), next ? timeOf(next) : Math.max(now, timeOf(event))];
    if (event.waiting) return [{ kind: 'wait', from, to, isOver: next !== undefined || task.state !== 'waiting' }];
    if (event.action !== 'claim') return [];
    const ending = endingOf(next, task.version === event.version && !task.owner);
    // History does not have renewals, so only the length that was first asked for is known.
    const lapsedAt = Math.min(to, from + (event.lease_seconds ?? 0) * 1000);
    return [{ kind: 'run', from, to: ending === 'lapsed' ? lapsedAt : to, claim: event, ending }];
  });

  // A step's start is not stored. It is drawn from its run's claim, or from the step before it.
  let previous = 0;
  for (const step of steps.toSorted((one, other) => timeOf(one) - timeOf(other))) {
    const to = timeOf(step);
    const before = moves.findLast((move) => timeOf(move) <= to);
    const from = before?.action === 'claim' ? Math.max(timeOf(before), previous) : to;
    periods.push({ kind: 'step', from, to, step });
    previous = to;
  }
  return periods.sort((one, other) => one.from - other.from);
}

function endingOf(next: HistoryEvent | undefined, hasNoHolder: boolean): Ending {
  if (!next) return hasNoHolder ? 'lapsed' : 'held';
  if (followsLapse(next)) return 'lapsed';
  if (next.action === 'cancel') return 'cancelled';
  return next.done ? 'done' : next.failed ? 'failed' : next.waiting ? 'waiting' : 'released';
}
