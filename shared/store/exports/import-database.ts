import { isDeepStrictEqual } from 'node:util';
import type { ContextClass } from '../../classes/context-class.ts';
import { quote } from '../../records/refusal.ts';
import { addAuditEntry, type Operator } from '../admin/audit.ts';
import { fillQueues, listClasses, lockClassEdits, taskNamesOf } from '../classes/classes.ts';
import type { Database, Queryable } from '../database.ts';
import { fillIndexes } from '../finding/fill-indexes.ts';
import { inTransaction, runUnlimited } from '../transaction.ts';
import { CLASS_KEY_COLUMNS, type ClassRow, type Header, ROW_KINDS, type RowKind } from './format.ts';
import { badFile, type Rows, readExport } from './read-export.ts';

export interface ImportReport {
  classes: string[];
  records: number;
  /** The file has keys or issuers that were not taken, since they could have got roles in the database's other classes. */
  left_credentials: boolean;
}

/** A class of the file, with the key that it gets here. */
interface Arrival {
  row: ClassRow;
  key: number;
  /** The database has it already, with the same spec and no records. */
  exists: boolean;
}

/** Errors of data, and broken constraints. */
const FAULT_OF_THE_FILE = /^2[23]/;

/** Takes all of an export in one commit, or nothing. Work in the database's other classes goes on meanwhile. */
export async function importDatabase(
  database: Database,
  source: AsyncIterable<Buffer>,
  who: Operator,
): Promise<ImportReport> {
  const batches = readExport(source);
  const header: Header = JSON.parse(((await batches.next()).value as Rows).rows[0] ?? '');
  const keyShift = await inTransaction(database, async (sql) => {
    const [row] = await sql`select slateplane.reserve_record_keys(${header.last_record_key}::bigint)::float8 as shift`;
    return row?.shift as number;
  });

  const report = await inTransaction(database, async (sql) => {
    await sql`set local idle_in_transaction_session_timeout = '10min'`;
    const arrivals: Arrival[] = [];
    let hasLeftCredentials = false;
    let records = 0;
    let inserting: Promise<void> | undefined;
    for await (const batch of batches) {
      await inserting;
      if (batch.kind === 'record') records += batch.rows.length;
      if (batch.kind === 'class')
        for (const row of batch.rows) arrivals.push(await arrivalOf(sql, parseClass(row, batch)));
      else if (ROW_KINDS[batch.kind]?.belongsTo !== 'database' || !(await hasOtherClasses(sql, arrivals))) {
        inserting = insertRows(sql, batch, arrivals, keyShift);
      } else hasLeftCredentials ||= batch.kind !== 'audit_entry';
      // The next lines are read meanwhile, and the error is awaited then.
      inserting?.catch(() => {});
    }
    await inserting;

    // Only now, since storing a class holds up revocations and edits until the commit.
    await lockClassEdits(sql);
    for (const arrival of arrivals) await storeClass(sql, arrival, header, keyShift);
    const keys = `{${arrivals.map(({ key }) => key)}}`;
    await sql`select slateplane.adopt_versions(${keys}::text::int[], ${header.last_version}::bigint)`;
    const classes = arrivals.map(({ row }) => row.name);
    await addAuditEntry(sql, who, 'import', { classes, records, exported_at: header.exported_at });
    return { classes, records, left_credentials: hasLeftCredentials };
  });

  // If this is interrupted, the sweep finishes it.
  await runUnlimited(database, 'analyze slateplane.records, slateplane.slots, slateplane.tasks, slateplane.events');
  await fillQueues(database);
  await fillIndexes(database);
  return report;
}

async function hasOtherClasses(sql: Queryable, arrivals: Arrival[]): Promise<boolean> {
  return (await listClasses(sql)).some((one) => !arrivals.some(({ key }) => key === one.key));
}

function parseClass(row: string, { firstLine, lastLine }: Rows): ClassRow {
  try {
    const parsed: ClassRow = JSON.parse(row);
    if (typeof parsed.name === 'string' && Array.isArray((parsed.spec as ContextClass).fields)) return parsed;
  } catch {
    // Refused below.
  }
  throw badFile(`A class in the lines ${firstLine} to ${lastLine} is damaged.`);
}

/** Refuses a class that would mix with one of the database's. */
async function arrivalOf(sql: Queryable, row: ClassRow): Promise<Arrival> {
  const existing = await findRival(sql, row);
  if (!existing) {
    const [drawn] = await sql`select nextval(pg_get_serial_sequence('slateplane.classes', 'key'))::int as key`;
    return { row, key: drawn?.key, exists: false };
  }
  await refuseIfInUse(sql, existing, row, 0);
  return { row, key: existing, exists: true };
}

/** The key of the class that has its name in its namespace, or that is served under that name. */
async function findRival(sql: Queryable, { name, namespace, spec, deleted_at }: ClassRow): Promise<number | undefined> {
  const rivals = (await listClasses(sql)).filter(
    (one) => one.name === name && (one.namespace === namespace || (!one.deleted && deleted_at === null)),
  );
  if (rivals.every((one) => isDeepStrictEqual(one.spec, spec) && one.deleted === (deleted_at !== null)))
    return rivals[0]?.key;
  throw badFile(
    `The database has another class named ${quote(name)}. Import into one that lacks it, and apply your edits afterwards.`,
  );
}

async function refuseIfInUse(sql: Queryable, key: number, { name }: ClassRow, imported: number): Promise<void> {
  const [stored] = await sql`select count(*)::float8 as count from (
    select from slateplane.records where class_key = ${key} limit ${imported + 1}::bigint) own`;
  if (stored?.count > imported) throw badFile(`The class ${quote(name)} has records in this database already.`);
}

async function storeClass(
  sql: Queryable,
  { row, key, exists }: Arrival,
  header: Header,
  keyShift: number,
): Promise<void> {
  const spec = row.spec as ContextClass;
  if ((await findRival(sql, row)) !== (exists ? key : undefined)) {
    throw badFile(`The class ${quote(row.name)} was applied to this database meanwhile. Run the import again.`);
  }
  if (exists) {
    await sql`select slateplane.lock_class(${key})`;
    const [own] = await sql`
      select count(*)::float8 as count from slateplane.records
      where class_key = ${key} and key between ${keyShift}::bigint and ${keyShift + header.last_record_key}::bigint`;
    await refuseIfInUse(sql, key, row, own?.count);
    await sql`update slateplane.field_indexes set fill_from = 0, filled_version = 0 where class_key = ${key}`;
  } else {
    await sql`
      insert into slateplane.classes (key, name, namespace, source, uid, spec, archives, tasks, deleted_at)
      overriding system value
      values (${key}, ${row.name}, ${row.namespace}, ${row.source}, ${row.uid}, ${JSON.stringify(spec)},
        ${spec.ttl?.archive ?? false}, ${taskNamesOf(spec)}::text::jsonb, ${row.deleted_at}::text::timestamptz)`;
  }
  if (row.has_waits) await sql`select slateplane.watch_writes(${key})`;
  // A task may have waited for a record that is left out.
  if (row.has_pending_edit || header.is_partial)
    await sql`update slateplane.classes set unqueued_after = 0 where key = ${key}`;
}

async function insertRows(sql: Queryable, batch: Rows, arrivals: Arrival[], keyShift: number): Promise<void> {
  const classKeys = JSON.stringify(Object.fromEntries(arrivals.map(({ row, key }) => [row.key, key])));
  const statement = insertStatement(ROW_KINDS[batch.kind] as RowKind, keyShift);
  await sql.unsafe(statement, [`[${batch.rows.join(',')}]`, classKeys]).catch((error) => {
    if (!FAULT_OF_THE_FILE.test(error.code)) throw error;
    throw badFile(`The lines ${batch.firstLine} to ${batch.lastLine} cannot be stored: ${error.message}.`);
  });
}

function insertStatement(kind: RowKind, keyShift: number): string {
  const { table, columns, filled = {}, recordKeys = [], onConflict } = kind;
  const values = columns.map((column) => {
    if (CLASS_KEY_COLUMNS.includes(column)) return `(class_keys->${column}::text)::int`;
    // 0 stands for no record.
    return recordKeys.includes(column) ? `${column} + sign(${column})::bigint * ${keyShift}` : column;
  });
  return `
    insert into slateplane.${table} (${[...columns, ...Object.keys(filled)]}) overriding system value
    select ${[...values, ...Object.values(filled)]}
    from json_populate_recordset(null::slateplane.${table}, $1::text::json), cast($2::text as jsonb) class_keys
    ${onConflict ? `on conflict ${onConflict}` : ''}`;
}
