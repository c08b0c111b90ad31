import type { Reach } from '../../records/grants.ts';
import type { Database } from '../database.ts';
import { selectJson } from '../select-json.ts';
import type { StoredCounts } from './counts.ts';

/** A task field of the class with this key. */
export interface StoredQueue {
  class: number;
  field: string;
  /** Only its tasks on these records count. */
  reach?: Reach;
}

export function haveClaimableTasks(database: Database, queues: StoredQueue[]): Promise<boolean[]> {
  return selectJson(database, 'slateplane.have_claimable_tasks($1::text::jsonb)', JSON.stringify(queues));
}

/** Since a task was last claimable, or held by an identity with `prefix`. Null if that is over `seconds` ago. */
export function secondsSinceWork(
  database: Database,
  call: StoredQueue & { prefix: string; seconds: number },
): Promise<number | null> {
  return selectJson(database, 'slateplane.seconds_since_work($1::text::jsonb)', JSON.stringify(call));
}

/** The numbers that the gateway gives. The caller has checked the roles, so the rules count as current. */
export async function countTasks(database: Database, queue: StoredQueue): Promise<StoredCounts> {
  const call = `$1::text::jsonb || jsonb_build_object('rules', (select version from slateplane.rules))`;
  const expression = `slateplane.count_tasks(${call})`;
  const { ok } = await selectJson<{ ok?: StoredCounts }>(database, expression, JSON.stringify(queue));
  if (!ok) throw new Error('The classes changed while their tasks were being counted.');
  return ok;
}
