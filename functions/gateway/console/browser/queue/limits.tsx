import type { FieldDescription, TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { counted, spanText } from '../format.ts';
import { Gauge } from '../parts/gauge.tsx';
import { Card } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';

export function rateText({ claims, seconds }: { claims: number; seconds: number }): string {
  return `${counted(claims, 'claim')} in ${spanText(seconds)}`;
}

interface LimitsProps {
  rules: FieldDescription;
  queue: TaskCounts;
  /** The person sees only some records. */
  isLimited: boolean | undefined;
}

export function Limits({ rules, queue, isLimited }: LimitsProps): View {
  const { concurrency, rate } = rules.limits ?? {};
  const { counts, claimable, recent_claims, oldest_ready_at } = queue;
  const note = !rules.limits ? 'None on the whole queue' : isLimited && 'Shared with records that you do not see';
  return (
    <Card title="Limits" note={note}>
      <div class="stack padded">
        {concurrency !== undefined && (
          <Gauge value={counts.held} max={concurrency}>
            {isLimited ? 'Yours that are held' : 'Held at once'}
          </Gauge>
        )}
        {rate && recent_claims !== undefined && (
          <Gauge value={recent_claims} max={rate.claims}>
            Claims in the last {spanText(rate.seconds)}
          </Gauge>
        )}
        {rate && recent_claims === undefined && <p>At most {rateText(rate)}.</p>}
        <p class="muted">
          {counted(claimable, 'task')} could be claimed now.
          {oldest_ready_at && ' The oldest turned ready '}
          {oldest_ready_at && <RelativeTime time={oldest_ready_at} />}
          {oldest_ready_at && '.'}
        </p>
      </div>
    </Card>
  );
}
