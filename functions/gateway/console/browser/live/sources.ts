import type { ClassClient } from '../../../../../clients/typescript/src/index.ts';
import { pause } from '../../../../../clients/typescript/src/pause.ts';
import { HEARTBEAT_SECONDS, rest, type Source } from './use-live.ts';

/** A busy class must not use up the rate limit that its viewer's identity may share with agents. */
export const BREATH_MS = 250;
// However busy the class, a page keeps the gateway at work for at most a quarter of the time.
const REST_PER_LOAD_TIME = 3;
const LONGEST_REST_MS = 3000;

// A survey asks much in one go, and so rests longer.
const REST_PER_SURVEY_TIME = 10;
const LONGEST_SURVEY_REST_MS = 60_000;

let nextAct = new AbortController();

/** Has what is polled read again at once, so that the person sees what their act has done. */
export function noteAct(): void {
  nextAct.abort();
  nextAct = new AbortController();
}

async function heartbeat(acted: AbortSignal, signal: AbortSignal): Promise<void> {
  await pause(HEARTBEAT_SECONDS * 1000, AbortSignal.any([acted, signal]));
  await rest(0, signal);
}

type Load<Value> = (signal: AbortSignal) => Promise<Value>;

/** One load, which may give a part of its value first. `place` is the same as last time if the feed has had no news. */
export type Loads<Value> = (signal: AbortSignal, place: string) => AsyncIterable<Value>;

export function once<Value>(load: Load<Value>): Source<Value> {
  return async function* (signal) {
    yield await load(signal);
  };
}

/** For what has no feed. */
export function polling<Value>(load: Load<Value>): Source<Value> {
  return async function* (signal) {
    for (;;) {
      const acted = nextAct.signal;
      yield await load(signal);
      await heartbeat(acted, signal);
    }
  };
}

/** For what may take long to load: the longer it takes, the less often. It ends after a value that `isFinal`. */
export function surveying<Value>(load: Load<Value>, isFinal?: (value: Value) => boolean): Source<Value> {
  return async function* (signal) {
    for (;;) {
      const [acted, started] = [nextAct.signal, performance.now()];
      const value = await load(signal);
      const dueAt = started + Math.min((performance.now() - started) * REST_PER_SURVEY_TIME, LONGEST_SURVEY_REST_MS);
      do {
        yield value;
        if (isFinal?.(value)) return;
        await heartbeat(acted, signal);
      } while (!acted.aborted && performance.now() < dueAt);
    }
  };
}

/**
 * Loads again whenever the class's feed has news. A renewal and the end of a delay leave no event, so a value for which
 * `agesUnheard` holds is also loaded at each heartbeat.
 */
export function onChanges<Value>(
  records: ClassClient,
  loads: Loads<Value>,
  agesUnheard: (value: Value) => boolean,
): Source<Value> {
  return async function* (signal) {
    for (;;) {
      // Taken first, so that no change during the load is missed. Taken anew, so that no backlog is read.
      let { next_cursor: cursor } = await records.feed({ cursor: 'now', signal });
      const started = performance.now();
      let value!: Value;
      for await (value of loads(signal, cursor)) yield value;
      const restMs = Math.min((performance.now() - started) * REST_PER_LOAD_TIME, LONGEST_REST_MS);
      await rest(Math.max(BREATH_MS, restMs), signal);
      for (;;) {
        const news = await records.feed({ cursor, limit: 1, wait: HEARTBEAT_SECONDS, signal });
        if (news.events.length > 0 || news.more || agesUnheard(value)) break;
        cursor = news.next_cursor;
        yield value;
        await rest(BREATH_MS, signal);
      }
    }
  };
}
