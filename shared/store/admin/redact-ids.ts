import { randomBytes } from 'node:crypto';
import { REDACTED, redactValue } from '../../records/redaction.ts';
import type { Database, Queryable } from '../database.ts';
import { inTransaction } from '../transaction.ts';

/**
 * The value of a locked record's `dependsOn` field without the text, such that its tasks stay as they are. The id of a
 * live record stays, and is reported. Any other gets an alias, on which the same tasks count as done. Undefined for
 * other fields.
 */
export async function redactDependencies(
  sql: Queryable,
  { recordKey, slot }: { recordKey: string; slot: string },
  value: unknown,
  pattern: RegExp,
): Promise<unknown[] | undefined> {
  if (!Array.isArray(value)) return undefined;
  const [holder] = await sql`
    select class_key from slateplane.records
    where key = ${recordKey} and state = 'live' and exists (
      select from slateplane.task_rules where class_key = records.class_key and depends_slot = ${slot})`;
  if (!holder) return undefined;

  const items: unknown[] = [];
  for (const item of value) {
    if (typeof item === 'string') {
      items.push(item.search(pattern) < 0 ? item : await aliasOf(sql, holder.class_key, item));
    } else {
      // Only strings count as ids, so a number must not become one.
      const redacted = redactValue(item, pattern);
      items.push(typeof redacted === 'string' ? null : redacted);
    }
  }
  return items;
}

async function aliasOf(sql: Queryable, classKey: number, id: string): Promise<string> {
  const live =
    await sql`select from slateplane.records where class_key = ${classKey} and id = ${id} and state = 'live'`;
  if (live.length > 0) return id;
  const alias = `${REDACTED}-${randomBytes(6).toString('hex')}`;
  await sql`
    insert into slateplane.finished_tasks (class_key, id, field)
    select class_key, ${alias}, field from slateplane.finished_tasks where class_key = ${classKey} and id = ${id}`;
  return alias;
}

interface IdSearch {
  pattern: RegExp;
  /** Matches at least the ids that `pattern` does. */
  idPattern: string;
  classKey: number | undefined;
}

/**
 * Removes the ids of records that are gone from the feed and from the finished tasks. A follower may not have read that
 * such a record went, so the class's cursors end. `left` counts those that a task has come to depend on meanwhile.
 */
export function forgetFormerIds(
  database: Database,
  { pattern, idPattern, classKey }: IdSearch,
  dryRun = false,
): Promise<{ removed: number; left: number }> {
  return inTransaction(database, async (sql) => {
    const candidates = await sql<{ class_key: number; id: string }[]>`
      select * from (
        select class_key, body::json->>'id' collate "C" as id from slateplane.events where record_key = 0
        union select class_key, id from slateplane.finished_tasks
        union select class_key, id from slateplane.deliveries) former
      where id ~ ${idPattern} ${classKey === undefined ? sql`` : sql`and class_key = ${classKey}`} and not exists (
        select from slateplane.records where class_key = former.class_key and id = former.id and state = 'live')`;
    const matches = candidates.filter(({ id }) => id.search(pattern) >= 0);
    if (dryRun || matches.length === 0) return { removed: matches.length, left: 0 };

    const former = () =>
      sql`(select * from json_to_recordset(${JSON.stringify(matches)}::text::json) former (class_key int, id text))`;
    await sql`
      with removed as (
        delete from slateplane.events where record_key = 0 and (class_key, body::json->>'id') in ${former()}
        returning class_key, version),
      unmarked as (delete from slateplane.gone_marks where version in (select version from removed))
      insert into slateplane.feed_resets (class_key) select distinct class_key from removed
      on conflict (class_key) do update set epoch = default`;
    await sql`delete from slateplane.deliveries where (class_key, id) in ${former()}`;
    // These belong to records that have expired and are yet to be swept.
    await sql`
      delete from slateplane.dependencies
      where (class_key, id) in ${former()} and (select expires_at <= now() from slateplane.records where key = record_key)`;
    const needed = () => sql`(select class_key, id from slateplane.dependencies where (class_key, id) in ${former()})`;
    await sql`delete from slateplane.finished_tasks where (class_key, id) in ${former()} and (class_key, id) not in ${needed()}`;
    const left = (await sql`select distinct * from ${needed()} needed`).length;
    return { removed: matches.length - left, left };
  });
}
