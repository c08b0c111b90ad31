import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import type { Database } from '../../shared/store/database.ts';
import { describeDatabaseError } from '../../shared/store/errors.ts';
import { type Delivery, settleDelivery, takeDeliveries } from '../../shared/store/webhooks/deliveries.ts';
import type { Upstream, Upstreams } from '../../shared/upstreams/upstream.ts';
import { LONGEST_TRY_SECONDS, sendWebhook } from './send-webhook.ts';

/** Each endpoint has these to itself, so one that hangs delays no other. */
const MOST_FOR_AN_ENDPOINT = 8;
const LOOK_EVERY_MS = 1000;
const LONGEST_DELAY_SECONDS = 3600;

export interface WebhookOptions {
  database: Database;
  log: Logger;
  upstreams: Upstreams;
  /** For the links of an upstream that names none. */
  consoleUrl?: string;
  /** Once it aborts, no further try begins. */
  signal: AbortSignal;
  /** Return as soon as nothing is due or under way. */
  untilIdle?: boolean;
}

/** Any number of processes can do this at once. It does nothing unless an upstream takes webhooks. */
export async function deliverWebhooks(options: WebhookOptions): Promise<void> {
  const { database, log, upstreams, consoleUrl = '/console', signal, untilIdle } = options;
  if (![...upstreams.values()].some(({ signingKey }) => signingKey)) return;
  const underWay = new Map<Promise<void>, Delivery>();
  let oneEnded = new AbortController();

  function logOutage(error: unknown): never[] {
    log.warn('webhooks wait for the database', { error: describeDatabaseError(error) });
    return [];
  }

  async function deliver(delivery: Delivery): Promise<void> {
    const { key, upstream, path, attempts } = delivery;
    let retrySeconds: number | undefined;
    try {
      await sendWebhook(delivery, upstreams.get(upstream) as Upstream, consoleUrl);
    } catch (error) {
      retrySeconds = Math.min(2 ** (attempts - 1), LONGEST_DELAY_SECONDS) * (0.8 + 0.2 * Math.random());
      log.warn('a webhook failed', { class: delivery.class.name, upstream, path, attempts, error: messageOf(error) });
    }
    await settleDelivery(database, key, retrySeconds).catch(logOutage);
  }

  function take(): Promise<Delivery[]> {
    const under_way: Record<string, number> = {};
    for (const { endpoint } of underWay.values()) under_way[endpoint] = (under_way[endpoint] ?? 0) + 1;
    const terms = { most: MOST_FOR_AN_ENDPOINT, hold_seconds: 1.5 * LONGEST_TRY_SECONDS };
    return takeDeliveries(database, { upstreams: [...upstreams.keys()], under_way, ...terms }).catch(logOutage);
  }

  const wake = (): void => oneEnded.abort();
  signal.addEventListener('abort', wake);
  while (!signal.aborted) {
    oneEnded = new AbortController();
    const wasIdle = underWay.size === 0;
    const taken = await take();
    if (untilIdle && wasIdle && taken.length === 0) break;
    for (const delivery of taken) {
      const trying: Promise<void> = deliver(delivery).then(() => {
        underWay.delete(trying);
        wake();
      });
      underWay.set(trying, delivery);
    }
    await delay(LOOK_EVERY_MS, undefined, { signal: oneEnded.signal }).catch(() => {});
  }
  signal.removeEventListener('abort', wake);
  await Promise.all(underWay.keys());
}
