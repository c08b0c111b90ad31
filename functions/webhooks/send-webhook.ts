import { createHmac } from 'node:crypto';
import { quote, Refusal } from '../../shared/records/refusal.ts';
import { utc } from '../../shared/records/slots.ts';
import type { Delivery } from '../../shared/store/webhooks/deliveries.ts';
import { outgoingHeaders } from '../../shared/upstreams/headers.ts';
import { targetOf } from '../../shared/upstreams/paths.ts';
import { checkServesClass, type Upstream } from '../../shared/upstreams/upstream.ts';
import { startExchange } from '../gateway/upstreams/exchange.ts';

export const LONGEST_TRY_SECONDS = 10;

/** One try, as Standard Webhooks describes it. It throws unless the endpoint has accepted it. */
export async function sendWebhook(delivery: Delivery, upstream: Upstream, ownConsoleUrl: string): Promise<void> {
  if (!upstream.signingKey) throw new Error(`The upstream ${quote(upstream.name)} has no signingSecret.`);
  checkServesClass(upstream, delivery.class);
  const target = targetOf(upstream, 'POST', delivery.path, '');
  const body = bodyOf(delivery, upstream.consoleUrl ?? ownConsoleUrl);
  const [id, timestamp] = [`msg_${delivery.key}`, String(Math.floor(Date.now() / 1000))];
  const signature = createHmac('sha256', await upstream.signingKey()).update(`${id}.${timestamp}.${body}`);
  const { headers, secrets } = await outgoingHeaders(upstream, { 'content-type': 'application/json' });
  headers['webhook-id'] = id;
  headers['webhook-timestamp'] = timestamp;
  headers['webhook-signature'] = `v1,${signature.digest('base64')}`;

  const call = { upstream, method: 'POST', target, headers, secrets, body: Buffer.from(body) };
  const exchange = startExchange(call, { keepsConnection: false });
  const late = new Refusal('UPSTREAM_FAILED', `The endpoint gave no answer in ${LONGEST_TRY_SECONDS} s.`);
  const deadline = setTimeout(() => exchange.cut(late), LONGEST_TRY_SECONDS * 1000);
  void exchange.body.cancel();
  const [head, { failure }] = await Promise.all([exchange.head, exchange.ended]);
  clearTimeout(deadline);
  if (!head) throw failure;
  if (head.status >= 300) throw new Error(`The endpoint answered ${head.status}.`);
}

/** It holds no values, so the endpoint needs no role. */
function bodyOf({ class: { name }, id, task, state, at }: Delivery, consoleUrl: string): string {
  const link = `${consoleUrl}#/classes/${name}/records/${encodeURIComponent(id)}`;
  return JSON.stringify({ type: `task.${state}`, timestamp: utc(at), data: { class: name, id, task, state, link } });
}
