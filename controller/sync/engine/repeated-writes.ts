// A controller on either side may put back whatever the sync changes. Unchecked, the two would fight at full speed.
import type { AnyObject } from '../../kube/kube-object.ts';
import { contentOf, hashOf } from '../plan/content.ts';
import { visibleKeys } from '../plan/mirror.ts';

const FREE_REPEATS = 4;
const CALM_MS = 5000;
const LONGEST_WAIT_MS = 60_000;

/** The last write to one side of a pair. */
export interface LastWrite {
  fingerprint: string;
  at: number;
  /** How often in a row, and in quick succession, it was the same as the one before. */
  repeats: number;
}

/** Equal for two writes that carry the same thing from `source`. */
export function fingerprintOf(source: AnyObject): string {
  return hashOf([source.metadata.uid, contentOf(source), visibleKeys(source.metadata)]);
}

/** How long this write must wait. One that carries something new never does. */
export function delayOf(fingerprint: string, last: LastWrite | undefined, now: number): number {
  return last?.fingerprint === fingerprint ? Math.max(0, last.at + restAfter(last) - now) : 0;
}

export function afterWrite(fingerprint: string, last: LastWrite | undefined, now: number): LastWrite {
  const isRepeat = last?.fingerprint === fingerprint && now - last.at < restAfter(last) + CALM_MS;
  return { fingerprint, at: now, repeats: isRepeat ? last.repeats + 1 : 0 };
}

function restAfter({ repeats }: LastWrite): number {
  return repeats < FREE_REPEATS ? 0 : Math.min(LONGEST_WAIT_MS, 250 * 2 ** (repeats - FREE_REPEATS));
}
