/** Anything that can say why it is not working, such as an informer. */
export interface Watched {
  problem(): string | undefined;
}

/** What /readyz reports. Track watches of the host only: one tenant's trouble is not the controller's. */
export interface WatchHealth {
  /** Counts `watched` until the signal aborts, and returns it. `name` is a metric label, so one of a fixed few. */
  track<T extends Watched>(name: string, watched: T, signal: AbortSignal): T;
  states(): { name: string; problem: string | undefined }[];
}

export function createWatchHealth(): WatchHealth {
  const tracked = new Set<{ name: string; watched: Watched }>();
  return {
    track(name, watched, signal) {
      if (signal.aborted) return watched;
      const entry = { name, watched };
      tracked.add(entry);
      signal.addEventListener('abort', () => tracked.delete(entry));
      return watched;
    },
    states: () => [...tracked].map(({ name, watched }) => ({ name, problem: watched.problem() })),
  };
}
