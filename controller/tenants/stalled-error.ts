/** Something that a person must put right. It becomes the reason and message of the Ready condition. */
export class StalledError extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.name = 'StalledError';
    this.reason = reason;
  }
}
