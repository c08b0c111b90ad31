export interface CallOptions {
  signal?: AbortSignal;
  /** Replaces the client's `retries` for this call. */
  retries?: number;
}

export interface ChangeOptions extends CallOptions {
  /** Random by default, which covers the client's own retries. Give one to cover a restart of your program too. */
  idempotency_key?: string;
}

/** Which records a read is about. */
export interface ReadOptions extends CallOptions {
  archived?: boolean;
  namespace?: string;
}

/** What the client itself may ask of a call. */
export interface SendOptions extends ChangeOptions {
  /** Seconds for which the gateway may hold the answer back. */
  wait?: number;
  /** Shortens the client's `timeoutMs`. */
  giveUpAfterMs?: number;
  /** It renews or releases a lease, so it waits for no other call. */
  isUrgent?: boolean;
  /** It shares its request with no other call. */
  isAlone?: boolean;
  /** Default: that of the active span. With null, it has none. */
  traceparent?: string | null;
}
