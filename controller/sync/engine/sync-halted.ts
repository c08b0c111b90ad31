/** A safeguard has stopped a tenant's sync. `reason` becomes that of the `Synced` condition. */
export class SyncHalted extends Error {
  readonly reason: string;
  /** How long to wait before looking again. */
  readonly retryMs: number;

  constructor(reason: string, message: string, retryMs: number) {
    super(message);
    this.reason = reason;
    this.retryMs = retryMs;
  }
}
