import type { RoutineCall } from './routine.ts';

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
  /** A retry gets the leases of the first answer only while they are live. */
  gives_leases?: boolean;
  /** Of the tokens for the leases that a claim may get, in order. */
  token_hashes?: string[];
  /** The JSON of who those tokens act for. */
  claimer?: string;
  /** For what the call creates. It is no part of `request`, since a retry may come in another trace. */
  traceparent?: string;
  /** The bytes that a conflict may spend on present values. */
  room?: number;
}

export interface AddressedCall {
  call: RoutineCall;
  envelope: Envelope;
}

export function callJson({ call, envelope }: AddressedCall): string {
  return joinObjects(joinObjects(`{"routine":"${call.name}"}`, JSON.stringify(call.args)), JSON.stringify(envelope));
}

/** Joins the JSON of two objects, of which the first is not empty. It is several times as fast as spreading them. */
export function joinObjects(first: string, second: string): string {
  return second === '{}' ? first : `${first.slice(0, -1)},${second.slice(1)}`;
}
