import type { EventBody, StoredLease, StoredStale } from '../records/slots.ts';
import { createBatcher } from './batcher.ts';
import type { Database } from './database.ts';
import { settleAndRead } from './routines/feed.ts';
import type { RoutineCall } from './routines/routine.ts';

/** Why the stored state did not allow a call. */
export type StoreRefusal =
  | { refused: 'mismatch' | 'missing' | 'exists' }
  | { refused: 'cursor_expired' | 'feed_unfinished' }
  | { refused: 'conflict'; stale: StoredStale[] }
  | { refused: 'lease_lost'; field: string }
  | { refused: 'held'; lease: StoredLease }
  | { refused: 'done'; version: number }
  | { refused: 'checkpoints'; missing: string[] };

/** `outdated`: the rules or the credential have changed. `again`: nothing was done, and a repeat may succeed. */
export type Outcome =
  { refused?: undefined; ok: unknown } | { refused: 'outdated' } | { refused: 'again' } | StoreRefusal;

/** What a call carries beside its routine's own arguments. */
export interface Envelope {
  class?: number;
  id?: string;
  /** The version of the rules by which the gateway judged the call. */
  rules: string;
  proof: string | undefined;
  /** Who a lease would belong to. */
  owner: string;
  /** Digests of the idempotency key and of the request. */
  retry_key?: string;
  request?: string;
}

export type RunCall = (call: RoutineCall, envelope: Envelope) => Promise<Outcome>;

/** Earlier releases read this form too. */
type StaleRow = [slot: string, version: number, body: EventBody | null];
type WireOutcome = Exclude<Outcome, { refused: 'conflict' }> | { refused: 'conflict'; stale: StaleRow[] };

const DEADLOCK_DETECTED = '40P01';

/** Each call takes one round trip, unless it has to wait for a record that another process has locked. */
export function createCallRunner(database: Database): RunCall {
  async function select<Result>(name: string, json: string): Promise<Result> {
    const rows = await database
      .unsafe(`select slateplane.${name}($1::text::jsonb)`, [json], { prepare: true })
      .values();
    return JSON.parse(rows[0]?.[0]);
  }
  const read = createBatcher<WireOutcome>((json) => select('read_batch', json));
  const follow = createBatcher<WireOutcome>((json) => settleAndRead(database, 'read_feeds', json));
  const change = createBatcher<WireOutcome>((json) => select('run_changes', json));

  function send({ name, route, args }: RoutineCall, envelope: Envelope): Promise<WireOutcome> {
    const json = JSON.stringify({ routine: name, ...args, ...envelope });
    if (route === 'read_batch') return read(json);
    if (route === 'read_feeds') return follow(json);
    return route === 'run_changes' ? change(json, `${envelope.class}/${envelope.id}`) : select(name, json);
  }

  return (call, envelope) => send(call, envelope).then((outcome) => decodeOutcome(call, outcome), againIfDeadlocked);
}

function decodeOutcome(call: RoutineCall, outcome: WireOutcome): Outcome {
  if (outcome.refused === undefined) return { ok: call.decode(outcome.ok) };
  if (outcome.refused !== 'conflict') return outcome;
  return { refused: 'conflict', stale: outcome.stale.map(([slot, version, body]) => ({ slot, version, body })) };
}

function againIfDeadlocked(error: { code?: string }): Outcome {
  if (error.code === DEADLOCK_DETECTED) return { refused: 'again' };
  throw error;
}
