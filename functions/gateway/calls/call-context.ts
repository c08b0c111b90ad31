import { ownerOf } from '../../../shared/identity/principal.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { canonicalJson, sha256 } from '../../../shared/records/values.ts';
import type { Envelope } from '../../../shared/store/calls/envelope.ts';
import type { Caller } from '../callers/caller.ts';
import { type AnyOperation, type Context, isChange, type Plan } from '../operations/operation.ts';

/** What comes with an operation's input, over any protocol. */
export interface CallOptions {
  token: string;
  /** Tells apart workers that share an identity. */
  worker?: string;
  idempotencyKey?: string;
  /** A valid one. */
  traceparent?: string;
  /** Over MCP: strings are parsed for fields of other types, and the reply is encoded once more. */
  overMcp?: boolean;
  /** Asked for only by a call that waits or claims. It aborts when the client has gone. */
  signal?: () => AbortSignal;
  /** Part of a stream, which already counts as a waiting call. */
  isReserved?: boolean;
  /** For the write that ends an upload: the key of its bytes. A retry has another, so it is no part of the input. */
  upload?: string;
}

export interface OperationCall {
  operation: AnyOperation;
  /** It has passed the operation's schema. */
  input: unknown;
  options: CallOptions;
  /** In a batch: the bytes that a conflict may spend on present values. */
  room?: number;
}

export function checkCallOptions({ worker, idempotencyKey }: CallOptions): void {
  if (worker !== undefined && !/^[^\p{C}]{1,128}$/u.test(worker)) {
    throw new Refusal('INVALID_REQUEST', `A worker's name has 1 to 128 printable characters, unlike ${quote(worker)}.`);
  }
  if (idempotencyKey !== undefined && !/^[^\p{C}]{1,256}$/u.test(idempotencyKey)) {
    throw new Refusal('INVALID_REQUEST', 'An idempotency key has 1 to 256 printable characters.');
  }
}

export function contextOf(caller: Caller, { worker: named, overMcp = false, upload }: CallOptions): Context {
  const { identity, strength, lease } = caller.principal;
  const worker = lease ? lease.worker : named;
  const owner = ownerOf(caller.principal, worker);
  return { caller, owner, author: { by: identity, strength, worker }, fromText: overMcp, upload };
}

/** What every database call carries. */
export function envelopeOf(
  { operation, input, options, room }: OperationCall,
  context: Context,
  plan?: Plan,
): Envelope {
  const { caller, owner } = context;
  const key = isChange(operation) ? options.idempotencyKey : undefined;
  const isKeyed = key !== undefined;
  // A lease token must not get its claimer's stored answers, or take its keys.
  const { lease } = caller.principal;
  return {
    class: plan?.access.key,
    id: plan?.id,
    rules: caller.rulesVersion,
    proof: caller.principal.proof,
    owner,
    retry_key: isKeyed ? sha256(JSON.stringify(lease ? [owner, key, lease.version] : [owner, key])) : undefined,
    request: isKeyed ? sha256(canonicalJson([operation.name, input])) : undefined,
    gives_leases: isKeyed ? operation.givesLeases : undefined,
    traceparent: operation.keepsTrace && options.traceparent,
    room,
  };
}
