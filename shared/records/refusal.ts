export const REFUSAL_STATUS = {
  INVALID_REQUEST: 400,
  INVALID_ID: 400,
  UNKNOWN_FIELD: 400,
  INVALID_VALUE: 400,
  EVIDENCE_REQUIRED: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  IDENTITY_TOO_WEAK: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  HELD: 409,
  LEASE_LOST: 409,
  DONE: 409,
  BLOCKED: 409,
  CLOSED: 409,
  LIMITED: 409,
  LIMIT_REACHED: 409,
  ALREADY_EXISTS: 409,
  CHECKPOINT_REQUIRED: 409,
  CLASS_GONE: 410,
  CURSOR_EXPIRED: 410,
  TOO_LARGE: 413,
  IDEMPOTENCY_MISMATCH: 422,
  RATE_LIMITED: 429,
  UPSTREAM_FAILED: 502,
  UNAVAILABLE: 503,
} as const;

export type RefusalCode = keyof typeof REFUSAL_STATUS;

export const REFUSAL_MEANINGS: Record<RefusalCode | 'INTERNAL', string> = {
  INVALID_REQUEST: 'The request is malformed, has an unknown key, or is past a limit.',
  INVALID_ID: "The id is too long, does not match the class's `idPattern`, or belongs to a schedule.",
  UNKNOWN_FIELD: 'The class has no such field.',
  INVALID_VALUE: 'A value does not fit its field, cannot be stored exactly, or would break a rule of the class.',
  EVIDENCE_REQUIRED: 'The field needs an `evidence` that is not blank.',
  UNAUTHENTICATED: 'The token is missing, unknown, expired or revoked.',
  FORBIDDEN: "None of the caller's roles allows this, or a lease token may not do it.",
  IDENTITY_TOO_WEAK: 'The credential is weaker than the `minIdentityStrength` of the class or the field.',
  NOT_FOUND: 'There is no such class, record or upstream, or the caller may not see it.',
  CONFLICT:
    'A version or a premise has moved. `stale` has each such field with its current version, and its value and writer where the caller may read them.',
  HELD: 'The task has a live lease. The error has its `owner`, `expires_at` and `version`.',
  LEASE_LOST: 'The lease has ended, so stop working on the task. For a lease token, `reason` says why.',
  DONE: 'The task is done.',
  BLOCKED: 'Something else must happen first. The error has `waiting_for`, or `available_at`.',
  CLOSED: 'The task is failed or cancelled, as its `state` says. Reopen it first.',
  LIMITED: 'A limit of the task holds the claim back, or with `paused` a pause does.',
  LIMIT_REACHED: 'A counter would pass its maximum, and nothing else in the call has happened. `field` names it.',
  ALREADY_EXISTS: 'A live record has this id.',
  CHECKPOINT_REQUIRED: '`status` cannot become `resolved` until the roles in `missing` have saved a checkpoint.',
  CLASS_GONE: 'The class has been deleted. Its records can still be read.',
  CURSOR_EXPIRED:
    'The cursor is too old, or a restore or a redaction has ended it. List the class again, and follow from there.',
  TOO_LARGE: 'A body, a value, a reply or a tree of children is past its limit.',
  IDEMPOTENCY_MISMATCH: 'This idempotency key was used for another request.',
  RATE_LIMITED: 'The caller has too many calls under way, or is past a quota. Try again after `Retry-After`.',
  UPSTREAM_FAILED: 'The upstream could not be reached, broke off, or stayed silent.',
  UNAVAILABLE:
    'The database or an identity cannot be checked now. A change may or may not have been made: send it again under the same idempotency key, after `Retry-After`.',
  INTERNAL: "A fault of the gateway. Report it with the reply's `X-Request-Id`.",
};

/** A call that was not carried out. The message tells an agent what to do next. */
export class Refusal extends Error {
  readonly code: RefusalCode;
  readonly details: Record<string, unknown>;

  constructor(code: RefusalCode, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  toJSON(): { error: { code: RefusalCode; message: string } } {
    return { error: { code: this.code, message: this.message, ...this.details } };
  }
}

/** A caller's text for a message: quoted, and cut so that a huge input makes no huge error. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80).toWellFormed()}…` : text);
}
