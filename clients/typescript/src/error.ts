import type { Dependency, TaskStateName } from './replies.ts';

/** The gateway's codes, then the client's own for a call that got no answer from a gateway. */
export type ErrorCode =
  | 'INVALID_REQUEST'
  | 'INVALID_ID'
  | 'UNKNOWN_FIELD'
  | 'INVALID_VALUE'
  | 'EVIDENCE_REQUIRED'
  | 'UNAUTHENTICATED'
  | 'FORBIDDEN'
  | 'IDENTITY_TOO_WEAK'
  | 'NOT_FOUND'
  | 'CONFLICT'
  | 'HELD'
  | 'LEASE_LOST'
  | 'DONE'
  | 'BLOCKED'
  | 'CLOSED'
  | 'ALREADY_EXISTS'
  | 'CHECKPOINT_REQUIRED'
  | 'CLASS_GONE'
  | 'CURSOR_EXPIRED'
  | 'TOO_LARGE'
  | 'IDEMPOTENCY_MISMATCH'
  | 'RATE_LIMITED'
  | 'UNAVAILABLE'
  | 'INTERNAL'
  | 'UNREACHABLE'
  | 'BAD_RESPONSE';

export interface ErrorDetails {
  /** Where in the request the fault is, such as `writes[0].value`. */
  path?: string;
  /** CONFLICT: each field that moved. */
  stale?: { field: string; version: number; value?: unknown; by?: string }[];
  /** HELD: the live lease. */
  owner?: string;
  expires_at?: string;
  version?: number;
  /** BLOCKED: what is not done yet. */
  waiting_for?: Dependency[];
  /** CLOSED, and LEASE_LOST after a cancellation, which also has `by` and `evidence`. */
  state?: TaskStateName;
  /** Which call of an atomic batch was refused. */
  index?: number;
  /** CHECKPOINT_REQUIRED: the roles that have saved none. */
  missing?: string[];
  [key: string]: unknown;
}

export class SlateplaneError extends Error {
  override readonly name = 'SlateplaneError';
  readonly code: ErrorCode;
  readonly details: ErrorDetails;
  /** The HTTP status, if there was a reply. */
  readonly status: number | undefined;

  constructor(
    code: ErrorCode,
    message: string,
    more: { details?: ErrorDetails; status?: number; cause?: unknown } = {},
  ) {
    super(message, 'cause' in more ? { cause: more.cause } : {});
    this.code = code;
    this.details = more.details ?? {};
    this.status = more.status;
  }

  /** The body of the gateway's reply. */
  toJSON(): { error: { code: ErrorCode; message: string } & ErrorDetails } {
    return { error: { code: this.code, message: this.message, ...this.details } };
  }
}

/** The error for a refusal as the gateway writes it. */
export function refusalOf({ code, message, status, ...details }: Record<string, unknown>): SlateplaneError {
  return new SlateplaneError(code as ErrorCode, message as string, { status: status as number, details });
}

/** Whether the gateway does not know this key of the request, being older than the client. */
export function refusesKey(error: unknown, key: string): boolean {
  return hasCode(error, 'INVALID_REQUEST') && error.details.path === key;
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SlateplaneError {
  return error instanceof SlateplaneError && codes.includes(error.code);
}

/** Whether the same call may succeed later. */
export function isTransient(error: unknown): boolean {
  return hasCode(error, 'UNREACHABLE', 'UNAVAILABLE', 'RATE_LIMITED');
}
