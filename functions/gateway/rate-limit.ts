import { Refusal } from '../../shared/records/refusal.ts';
import { createTokenBucket, type TokenBucket } from '../../shared/token-bucket.ts';

const MOST_BUCKETS = 10_000;

/**
 * A token bucket for each identity, one second deep. The function throws when it is empty. 0 turns it off.
 * A `cost` above what is left is let through, and later calls pay for it.
 */
export function createRateLimit(
  perSecond: number,
  now: () => number = () => performance.now(),
): (identity: string, cost?: number) => void {
  const buckets = new Map<string, TokenBucket>();
  return (identity, cost = 1) => {
    if (perSecond === 0) return;
    let bucket = buckets.get(identity);
    if (!bucket) {
      if (buckets.size >= MOST_BUCKETS) for (const [key, other] of buckets) if (other.isFull()) buckets.delete(key);
      bucket = createTokenBucket({ perSecond, burst: perSecond }, now);
      buckets.set(identity, bucket);
    }
    if (!bucket.tryTake()) {
      const advice = 'Retry in a second, and use "wait" in place of polling.';
      throw new Refusal('RATE_LIMITED', `${identity} is over its ${perSecond} requests a second. ${advice}`);
    }
    for (let paid = 1; paid < cost; paid++) bucket.reserve();
  };
}
