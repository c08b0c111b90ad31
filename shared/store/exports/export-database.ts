import { createHash } from 'node:crypto';
import { isPlainValue } from '../../classes/context-class.ts';
import { quote } from '../../records/refusal.ts';
import { slotOf } from '../../records/slots.ts';
import { fieldDigest, typedValue } from '../../records/values.ts';
import { addAuditEntry, type Operator } from '../admin/audit.ts';
import { listClasses, type StoredClass } from '../classes/classes.ts';
import type { Database, Queryable } from '../database.ts';
import { PIN_SETTINGS } from '../settings.ts';
import { inTransaction } from '../transaction.ts';
import { type End, FORMAT_VERSION, type Header, linesQuery, ROW_KINDS } from './format.ts';

export interface ExportOptions extends Operator {
  /** Default: all, the deleted ones too. */
  classes?: string[];
  /** Only the records that have all of these values, in the classes that have these fields. */
  where?: { field: string; text: string }[];
  /** Takes whole lines. The export waits for it. */
  write(lines: string): Promise<void>;
}

export interface ExportReport {
  classes: number;
  records: number;
  /** Records whose parent or child is left out. */
  cut_trees: number;
}

/** For each class's key, the values that its records must have. */
type Selection = Record<number, { slot: string; digest: string }[]>;

const CHOSEN = `with
  chosen_classes as (
    select key::int, value = '[]' as has_all_records, value as wanted
    from jsonb_each(current_setting('slateplane.selection')::jsonb)),
  chosen_records as not materialized (
    select records.key from slateplane.records join chosen_classes on chosen_classes.key = class_key
    where state <> 'dropped' and (has_all_records or slateplane.has_values(records.key, wanted)))`;

const CLASS_LINES = `select '{"class":' || to_json(one) || '}' from (
  select key, name, namespace, source, uid, spec::json, deleted_at, unqueued_after is not null as has_pending_edit,
    coalesce((select has_waits from slateplane.class_rules where class_key = key), false) as has_waits
  from slateplane.classes where key in (select key from chosen_classes) order by key) one`;

/** Writes the database as it is at one moment. It locks nothing, so work goes on meanwhile. */
export async function exportDatabase(database: Database, options: ExportOptions): Promise<ExportReport> {
  const { classes: names = [], where = [] } = options;
  // The values may be what somebody has asked to have erased.
  const details = { classes: options.classes, fields: options.where?.map(({ field }) => field) };
  const isPartial = names.length + where.length > 0;
  const checksum = createHash('sha256');
  function write(lines: string): Promise<void> {
    checksum.update(lines);
    return options.write(lines);
  }

  async function writeAll(sql: Queryable, query: string): Promise<void> {
    await sql.unsafe(`declare lines no scroll cursor for ${CHOSEN} ${query}`);
    const fetch = async (): Promise<string | null> =>
      (await sql`select slateplane.fetch_lines('lines') as text`)[0]?.text;
    for (let text = await fetch(); text; ) [text] = await Promise.all([fetch(), write(text)]);
    await sql`close lines`;
  }

  const report = await database.begin('isolation level repeatable read read only', async (sql) => {
    await sql.unsafe(PIN_SETTINGS);
    const selection = select(await listClasses(sql), names, where);
    // All rows are wanted, and whoever takes them may be slow.
    await sql`
      select set_config('slateplane.selection', ${JSON.stringify(selection)}, true), set_config('jit', 'off', true),
        set_config('cursor_tuple_fraction', '1', true), set_config('idle_in_transaction_session_timeout', '0', true)`;
    await write(`${JSON.stringify(await readHeader(sql, isPartial))}\n`);
    await writeAll(sql, CLASS_LINES);
    for (const [name, kind] of Object.entries(ROW_KINDS)) {
      const isLeftOut =
        (kind.belongsTo === 'database' && isPartial) || (kind.belongsTo === 'others' && where.length > 0);
      if (!isLeftOut) await writeAll(sql, linesQuery(name, kind));
    }
    return { classes: Object.keys(selection).length, ...(await countChosen(sql)) };
  });
  // Before the end, so that no export that can be imported lacks its entry.
  await inTransaction(database, (sql) =>
    addAuditEntry(sql, options, 'export', { ...details, records: report.records }),
  );
  await options.write(`${JSON.stringify({ end: { sha256: checksum.digest('hex') } satisfies End })}\n`);
  return report;
}

function select(all: StoredClass[], names: string[], where: NonNullable<ExportOptions['where']>): Selection {
  const unknown = names.find((name) => !all.some((one) => one.name === name));
  if (unknown !== undefined) throw new Error(`There is no class ${quote(unknown)}.`);
  const selection: Selection = {};
  for (const { key, name, spec } of all.filter((one) => names.length === 0 || names.includes(one.name))) {
    const values = where.flatMap(({ field: wanted, text }) => {
      const field = spec.fields.filter(isPlainValue).find((one) => one.name === wanted);
      if (!field && names.length > 0)
        throw new Error(`The class ${quote(name)} has no versioned or soft field ${quote(wanted)}.`);
      return field ? { slot: slotOf(field), digest: fieldDigest(field, typedValue(field, text, ['where'], true)) } : [];
    });
    if (values.length === where.length) selection[key] = values;
  }
  if (where.length > 0 && Object.keys(selection).length === 0) throw new Error('No class has the fields of --where.');
  return selection;
}

async function readHeader(sql: Queryable, isPartial: boolean): Promise<Header> {
  const [row] = await sql`
    select now() as at, (select last_value from slateplane.versions)::float8 as version,
      coalesce(pg_sequence_last_value(pg_get_serial_sequence('slateplane.records', 'key')), 0)::float8 as key`;
  return {
    slateplane_export: FORMAT_VERSION,
    exported_at: row?.at.toISOString(),
    last_record_key: row?.key,
    last_version: row?.version,
    is_partial: isPartial,
  };
}

async function countChosen(sql: Queryable): Promise<Omit<ExportReport, 'classes'>> {
  const [row] = await sql.unsafe(`${CHOSEN}
    select (select count(*) from chosen_records)::float8 as records, (
      select count(*) from slateplane.children
      where exists (select from chosen_records where key = record_key) <> exists (select from chosen_records where key = parent_key)
        and (select count(*) from slateplane.records where key in (record_key, parent_key) and state = 'live') = 2
    )::float8 as cut_trees`);
  return { records: row?.records, cut_trees: row?.cut_trees };
}
