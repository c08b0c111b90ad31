import type * as v from 'valibot';
import type { Lease } from '../../../shared/identity/principal.ts';
import type { Refusal } from '../../../shared/records/refusal.ts';
import type { StoredLease } from '../../../shared/records/slots.ts';
import type { Writer } from '../../../shared/records/writing/plan-writes.ts';
import type { RoutineCall } from '../../../shared/store/calls/routine.ts';
import type { Caller, ClassAccess } from '../callers/caller.ts';
import type { Interest } from '../waiting/waiters.ts';

export interface Context extends Writer {
  caller: Caller;
  /** Who a lease would belong to. */
  owner: string;
}

/** The one database call that carries an operation out. */
export interface Plan<Stored = unknown> {
  call: RoutineCall<Stored>;
  access: ClassAccess;
  id?: string;
  /** The records that it creates beside its own, in the order of the request. */
  children?: { access: ClassAccess; id: string }[];
  /** A waiting read that is catching up, and so takes no rest between its pages. */
  isUrgent?: boolean;
  /** A batch with less room than this does not make the answer. */
  leastAnswerBytes?: number;
}

/** A lease token's claim under the present rules. */
export interface Holder {
  caller: Caller;
  lease: Lease;
  /** The claimer's, in the class of the token's record. */
  access: ClassAccess;
}

/** What a lease token may do with an operation. */
export interface LeaseTokenRule<Input> {
  /**
   * `rules`: it names no record. `record`: the token's own. `children`: for a read, that or one of its children. The
   * database refuses any other, whatever this says.
   */
  reach: 'rules' | 'record' | 'children';
  /** Refuses what a token may not ask, and gives the input with which the call is planned. */
  confine?(input: Input, holder: Holder): Input;
  /** For a call that has been planned: further arguments of its routine, which `check_lease_tokens` looks at. */
  conditions?(input: Input, holder: Holder): object;
}

/**
 * Everything about one operation. HTTP, MCP and OpenAPI are derived from these. `plan` and `answer` do no I/O, so they
 * can be run again under newer rules.
 */
export interface Operation<Input = never, Answer = unknown, Stored = never> {
  /** The name of the MCP tool, and of the operation in logs and metrics. */
  name: string;
  /** Off for an operation that is not an MCP tool. */
  isTool?: false;
  /** Off for one that a batch cannot hold. */
  isBatched?: false;
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With `{name}` for the inputs that travel in it. The others are the query of a GET or DELETE, and the body otherwise. */
  path: string;
  /** For a PUT whose body is not JSON. */
  inputsInQuery?: true;
  /** 200 unless set. An answer of null is 204. */
  status?: 201;
  description: string;
  /** It only judges. It has no defaults or transformations, and `plan` gets the very object that came. */
  input: v.GenericSchema<Input> & { entries: v.ObjectEntries };
  output: v.GenericSchema;
  /** Absent when the rules alone give the answer. */
  plan?(input: Input, context: Context): Plan<Stored> | Promise<Plan<Stored>>;
  /** `stored` may be what an earlier call under the same idempotency key got. */
  answer(stored: Stored, input: Input, context: Context): Answer;
  /** What a lease token may do with it. Without this, such a token is refused. */
  leaseToken?: LeaseTokenRule<NoInfer<Input>>;
  /** How many of the leases that it may take are to come with a token. */
  tokensWanted?(input: Input): number;
  /** The database needs its `traceparent`, for the records or the spans that it makes. */
  keepsTrace?: true;
  /** Its answer has leases, which a retry gets only while they are live. */
  givesLeases?: true;
  /** The leases that it has taken, to be freed if the caller has gone. */
  claims?(stored: Stored): StoredLease[];
  /** For the batch: the calls that it holds, whose results are its answer. */
  unpack?(input: Input): { calls: BatchedCall[]; isAtomic: boolean };
  /** Gives the answer by calling other operations, once the plan has passed. */
  compose?(input: Input, composer: Composer): Promise<Answer>;
  /** For an answer that can outgrow a reply: makes it smaller, in place. `share` is about how much would fit. */
  shorten?(answer: Answer, share?: number): void;
  /** For an operation with `wait`: what to wait for if this answer is empty. */
  awaits?(answer: Answer, plan: Plan, stored: Stored): Interest | undefined;
  /** For an empty answer that still got somewhere: the input with which to go on waiting. */
  resume?(input: Input, answer: Answer): Input;
}

export interface Composer {
  /** As the same caller, and in a turn of its own. */
  call<Answer>(operation: AnyOperation, input: object): Promise<Answer>;
  /** The request's. It is not passed on. */
  idempotencyKey: string | undefined;
}

/** An operation whose input has yet to be judged. */
export type AnyOperation = Operation<unknown, unknown, unknown>;

export interface BatchedCall {
  operation: AnyOperation;
  input: unknown;
  idempotencyKey?: string;
  worker?: string;
  traceparent?: string;
  /** Why it cannot be in this batch. */
  refusal?: Refusal;
}

export function defineOperation<Input, Output extends v.GenericSchema, Stored = null>(
  operation: Operation<Input, v.InferOutput<Output>, Stored> & { output: Output },
): AnyOperation {
  return operation as AnyOperation;
}

/** An operation that is made of others. Its plan only checks the caller and the input. */
export function defineComposite<Input, Output extends v.GenericSchema>(
  operation: Omit<Operation<Input, v.InferOutput<Output>, unknown>, 'answer'> & { output: Output },
): AnyOperation {
  return { ...operation, isTool: false, isBatched: false, answer: () => null } as AnyOperation;
}

export function takesBody({ method, inputsInQuery }: AnyOperation): boolean {
  return method !== 'GET' && method !== 'DELETE' && !inputsInQuery;
}

/** Changes take an idempotency key and a worker's name. */
export function isChange(operation: AnyOperation): boolean {
  return operation.method !== 'GET';
}
