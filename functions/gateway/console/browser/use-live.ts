import { useLayoutEffect, useState } from 'hono/jsx/dom';
import { hasCode, isTransient } from '../../../../clients/typescript/src/error.ts';
import { pause } from '../../../../clients/typescript/src/pause.ts';

const RETRY_MS = 2000;
const POLL_MS = 4000;

export type Source<Value> = (signal: AbortSignal) => AsyncIterable<Value>;

/** Both are set during an outage: the last value stays in view. */
export interface Live<Value> {
  value?: Value;
  error?: unknown;
}

/** The newest value of a source, which starts again after an outage and when `key` changes. */
export function useLive<Value>(source: Source<Value>, key = ''): Live<Value> {
  const [live, setLive] = useState<Live<Value>>({});

  async function follow(signal: AbortSignal): Promise<void> {
    let value: Value | undefined;
    while (!signal.aborted) {
      try {
        for await (value of source(signal)) if (!signal.aborted) setLive({ value });
        return;
      } catch (error) {
        if (signal.aborted) return;
        if (!isTransient(error)) value = undefined;
        setLive({ value, error });
        // What is not there yet may be created at any moment.
        if (!isTransient(error) && !hasCode(error, 'NOT_FOUND')) return;
        await pause(RETRY_MS, signal);
        await whenVisible(signal);
      }
    }
  }

  useLayoutEffect(() => {
    const leaving = new AbortController();
    follow(leaving.signal).catch((error: unknown) => {
      if (!leaving.signal.aborted) throw error;
    });
    return () => leaving.abort();
  }, [key]);
  return live;
}

export function polling<Value>(load: (signal: AbortSignal) => Promise<Value>): Source<Value> {
  return async function* (signal) {
    while (!signal.aborted) {
      yield await load(signal);
      await pause(POLL_MS, signal);
      await whenVisible(signal);
    }
  };
}

/** A tab that nobody looks at makes no calls: on Lambda, each one costs money. */
export async function whenVisible(signal: AbortSignal): Promise<void> {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true, signal }));
}
