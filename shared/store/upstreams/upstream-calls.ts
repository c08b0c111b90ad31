import { type Batched, createBatcher } from '../calls/batcher.ts';
import type { Envelope } from '../calls/envelope.ts';
import type { TokenEnded } from '../calls/outcome.ts';
import { defineRoutine, type Routine } from '../calls/routine.ts';
import type { Database } from '../database.ts';
import { selectJson } from '../select-json.ts';

export interface OpenArgs {
  field: string;
  /** That of the counter. */
  slots: [string];
  reserve: number;
  /** The JSON of its event, which is yet to get the status and the cost. */
  event: string;
}

/** The counter has no maximum, has reached it, or would with what the calls under way hold. */
export type Shortfall = 'unlimited' | 'spent' | 'reserved';

export interface StoredCall {
  key: number;
  /** The record whose counter pays. */
  holder: number;
  /** The parent of its span. */
  traceparent?: string;
}

export const openUpstreamCall: Routine<OpenArgs, StoredCall | { shortfall: Shortfall }> = defineRoutine(
  'open_upstream_calls',
  'record',
);

/** What the database needs in order to say whether a lease token still holds. */
export type Admission = Pick<Envelope, 'rules' | 'proof'>;

export interface Progress {
  status?: number;
  /** The cost that the reply has reported so far. */
  seen?: number;
}

/** One statement. Gives null for each lease that is live. */
export function watchUpstreamCalls(
  database: Database,
  leases: Admission[],
  calls: ({ key: number } & Progress)[],
): Promise<(TokenEnded | { refused: 'outdated' } | null)[]> {
  return selectJson(database, 'slateplane.watch_upstream_calls($1::text::jsonb)', JSON.stringify({ leases, calls }));
}

export interface Settlement {
  cost: number;
  status: number | undefined;
  is_cut: boolean;
}

/** Makes the function that commits a call's cost and event. A repeat does nothing. One budget takes one connection. */
export function createSettler(database: Database): (call: StoredCall, settlement: Settlement) => Promise<unknown> {
  const settle = createBatcher<Batched, { refused?: 'locked' }>((calls) => {
    const list = calls.map(({ json, mayWait }) => ({ ...JSON.parse(json), may_wait: mayWait }));
    return selectJson(database, 'slateplane.settle_upstream_calls($1::text::jsonb)', JSON.stringify(list));
  });
  return ({ key, holder }, settlement) => settle({ json: JSON.stringify({ key, ...settlement }), line: `${holder}` });
}
