import { type Premises, toPremises, toWrites } from './encode.ts';
import { refusalOf, type SlateplaneError } from './error.ts';
import type {
  CallOptions,
  CancelOptions,
  CheckpointOptions,
  ClaimNextOptions,
  CreateOptions,
  DeleteOptions,
  GetOptions,
  LeaseOptions,
  ReleaseOptions,
  ReopenOptions,
  WriteOptions,
} from './options.ts';
import type { Checkpoint, FreeTask, Lease, Released, Written } from './replies.ts';
import type { ClassShape, ContextRecord, NextTask, Writes } from './shape.ts';

type OnTask<Shape extends ClassShape> = { id: string; field: Shape['tasks'] };

/** The arguments and the answer of each operation that a batch can hold. */
interface Operations<Shape extends ClassShape> {
  get_record: { given: { id: string } & GetOptions<Shape>; answer: ContextRecord<Shape> };
  create_record: { given: { id: string; writes?: Writes<Shape> } & CreateOptions; answer: ContextRecord<Shape> };
  write: { given: { id: string; writes: Writes<Shape> } & WriteOptions; answer: Written };
  checkpoint: {
    given: { id: string; role: Shape['roles']; sections: Record<Shape['sections'], string> } & CheckpointOptions;
    answer: Checkpoint;
  };
  delete_record: { given: { id: string } & DeleteOptions; answer: null };
  claim: { given: OnTask<Shape> & LeaseOptions; answer: Lease };
  claim_next: {
    given: { field: Shape['tasks'] } & Omit<ClaimNextOptions<Shape>, 'wait'>;
    answer: NextTask<Shape> | null;
  };
  renew: { given: OnTask<Shape> & { version: number; lease_seconds?: number }; answer: Lease };
  release: { given: OnTask<Shape> & { version: number } & ReleaseOptions<Shape>; answer: Released };
  reopen: { given: OnTask<Shape> & { version?: number } & ReopenOptions; answer: FreeTask };
  cancel: { given: OnTask<Shape> & CancelOptions; answer: FreeTask };
}

type OperationName = keyof Operations<ClassShape>;

export type BatchCall<Shape extends ClassShape = ClassShape> = {
  [Name in OperationName]: { operation: Name } & Omit<Operations<Shape>[Name]['given'], keyof CallOptions>;
}[OperationName];

export type BatchResult<Answer = unknown> = { ok: Answer; error?: never } | { ok?: never; error: SlateplaneError };

/** One result for each call, typed by its operation. */
export type BatchResults<Shape extends ClassShape, Calls extends readonly { operation: OperationName }[]> = {
  -readonly [Index in keyof Calls]: BatchResult<Operations<Shape>[Calls[Index]['operation']]['answer']>;
};

export type WireResult = { ok?: unknown; error?: Record<string, unknown> };

/** A call with its writes and premises in the gateway's form. */
export function toWireCall(given: {
  operation: string;
  writes?: unknown;
  evidence?: string;
  premises?: Premises;
}): object {
  const call = given.premises === undefined ? given : { ...given, premises: toPremises(given.premises) };
  if (call.writes === undefined && call.operation !== 'create_record') return call;
  // Only a release has evidence of its own.
  const evidence = call.operation === 'release' ? call.evidence : undefined;
  return { ...call, evidence, writes: toWrites(call.writes, call.evidence) };
}

export function resultOf({ ok, error }: WireResult): BatchResult {
  return error ? { error: refusalOf(error) } : { ok };
}
