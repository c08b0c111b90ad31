import type { TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { gatewayNow } from '../clock.ts';
import { counted } from '../format.ts';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';

/** As for the alert SlateplaneQueueStuck. */
const STUCK_AFTER_MS = 15 * 60_000;

/** It has long had work that could be claimed, and nobody holds any. */
export function isStuck({ claimable, counts, oldest_ready_at: oldest }: TaskCounts): boolean {
  return claimable > 0 && counts.held === 0 && oldest !== null && gatewayNow() - Date.parse(oldest) > STUCK_AFTER_MS;
}

/** Why a queue stands still, if it does. */
export function Standstill({ queue }: { queue: TaskCounts }): View | null {
  const { paused, counts, oldest_ready_at: oldest } = queue;
  if (!paused && !isStuck(queue)) return null;
  return (
    <p>
      <span class="tag warn">{paused ? 'Paused' : 'Stuck'}</span>{' '}
      {paused ? 'Nothing is claimed.' : 'No worker has taken any of this work. Is one running?'}{' '}
      {counted(counts.ready, 'task is', 'tasks are')} ready{oldest && '. The oldest turned ready '}
      {oldest && <RelativeTime time={oldest} />}.
    </p>
  );
}
