// What stands in for the models. It decides what a patch or a review says, and never who works on what.
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { ContextRecord } from 'slateplane-client';
import type { Changes } from './classes.ts';

type Change = ContextRecord<Changes>;

/** Every build of it throws. */
export const POISON = 'legacy-import';
/** Its build goes on until it is stopped. */
export const ENDLESS = 'rewrite-in-rust';
/** The first builder of each hangs, and is killed. */
export const FATAL = ['router', 'prices'];
/** How often each is sent back. Three is the build's `maxAttempts`, but a review round is no failure. */
const REVIEW_ROUNDS = new Map([
  ['search', 1],
  ['refunds', 3],
]);

export async function writePatch({ id, fields }: Change, signal: AbortSignal): Promise<string> {
  await delay(100, undefined, { signal });
  if (id === POISON) throw new Error('orders.csv is not valid UTF-8');
  if (id === ENDLESS || (FATAL.includes(id) && fields.build.attempts === 1)) {
    await once(signal, 'abort');
    throw signal.reason;
  }
  const hasTests = fields.feedback.count >= (REVIEW_ROUNDS.get(id) ?? 0);
  return `${fields.title.value}, ${hasTests ? 'with' : 'without'} tests`;
}

export function objectionTo({ fields }: Change): string | undefined {
  return fields.patch.value?.endsWith('with tests') ? undefined : 'It needs tests.';
}
