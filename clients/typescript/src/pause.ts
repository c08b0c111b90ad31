/** Resolves after the time, or as soon as the signal aborts. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    const timer = setTimeout(finish, milliseconds);
    if (signal?.aborted) finish();
    else signal?.addEventListener('abort', finish);
  });
}

/** Doubles with each attempt, with jitter so that callers who collided do not collide again. */
export function backoff(attempt: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** attempt) * (0.5 + Math.random() / 2);
}

/** A controller that also aborts with `parent`, until it is disposed of. */
export function linkedAbortController(parent: AbortSignal | undefined): {
  controller: AbortController;
  dispose(): void;
} {
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent?.reason);
  if (parent?.aborted) follow();
  else parent?.addEventListener('abort', follow);
  return { controller, dispose: () => parent?.removeEventListener('abort', follow) };
}

/** Runs `action` once all that is ready to run has run, with no timer's delay. Browsers have no `setImmediate`. */
export const afterThisTurn: (action: () => void) => void = globalThis.setImmediate ?? queueMicrotask.bind(globalThis);
