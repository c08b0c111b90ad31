import type { ContextClass } from '../../classes/context-class.ts';
import type { Database, Queryable } from '../database.ts';
import { inTransaction } from '../transaction.ts';
import { updateExpiries } from './ttl-edits.ts';

const CLASS_EDITS_LOCK = 0x51a80;

export type ClassSource = 'file' | 'cluster';

export interface StoredClass {
  key: number;
  name: string;
  namespace: string;
  source: ClassSource;
  /** Of the SharedContext that it came from. */
  uid: string | null;
  spec: ContextClass;
  deleted: boolean;
}

/** Every class there has been: live ones first, then the most recently deleted. */
export async function listClasses(sql: Queryable): Promise<StoredClass[]> {
  return sql<StoredClass[]>`
    select key, name, namespace, source, uid, spec::json, deleted_at is not null as deleted
    from slateplane.classes order by deleted_at desc nulls first, name`;
}

/** Runs class edits one at a time and all or nothing. Follow it with `fillQueues`. */
export async function editClasses<T>(database: Database, edit: (sql: Queryable) => Promise<T>): Promise<T> {
  return inTransaction(database, async (sql) => {
    await lockClassEdits(sql);
    return edit(sql);
  });
}

/** Not the row of `rules`: revoking a key needs that, and must not wait while an edit counts records. */
export async function lockClassEdits(sql: Queryable): Promise<void> {
  await sql`select pg_advisory_xact_lock(${CLASS_EDITS_LOCK}::int, 0)`;
}

/** The JSON of the column `tasks`. */
export function taskNamesOf({ fields }: ContextClass): string {
  return JSON.stringify(fields.filter(({ mode }) => mode === 'task').map(({ name }) => name));
}

/** Stores a spec, and does nothing about the records. Edits go through `saveClasses`. An unchanged one writes nothing. */
export async function putClass(sql: Queryable, spec: ContextClass, source: ClassSource, uid?: string): Promise<void> {
  const tasks = taskNamesOf(spec);
  await sql`
    insert into slateplane.classes as old (name, namespace, source, uid, spec, archives, tasks)
    values (${spec.name}, ${spec.namespace}, ${source}, ${uid ?? null}, ${JSON.stringify(spec)},
            ${spec.ttl?.archive ?? false}, ${tasks}::text::jsonb)
    on conflict (name, namespace) do update
    set source = excluded.source, uid = excluded.uid, spec = excluded.spec, archives = excluded.archives,
        tasks = excluded.tasks, deleted_at = null,
        unqueued_after = case when old.tasks @> excluded.tasks then old.unqueued_after else 0 end
    where (old.source, old.uid, old.spec, old.deleted_at)
      is distinct from (excluded.source, excluded.uid, excluded.spec, null)`;
}

/** Deletes a class, inside `editClasses`. Its records stay readable until they expire. */
export async function retireClass(sql: Queryable, key: number): Promise<void> {
  await sql`update slateplane.classes set deleted_at = clock_timestamp() where key = ${key} and deleted_at is null`;
}

/** Applies edits of ttl, tasks and rules to the records from before them. The sweep finishes what is interrupted. */
export async function fillQueues(database: Database, shouldStop: () => boolean = () => false): Promise<void> {
  await updateExpiries(database, shouldStop);
  for (const { key } of await database`select key from slateplane.classes where unqueued_after is not null`) {
    let more = true;
    while (more && !shouldStop()) {
      const [slice] = await inTransaction(database, (sql) => sql`select slateplane.fill_queues(${key}) as more`);
      more = slice?.more;
    }
  }
}

export async function countLiveRecords(sql: Queryable, classKey: number): Promise<number> {
  const [row] = await sql`
    select count(*)::float8 as live from slateplane.records
    where class_key = ${classKey} and state = 'live' and (expires_at is null or expires_at > now())`;
  return row?.live;
}
