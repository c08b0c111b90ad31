// An export is a stored format, and every later release must read it. It is JSON lines: a header, rows, and an end that
// has their checksum. Each row is {"KIND": {COLUMN: VALUE}}. So a column here may be added, and never renamed or removed:
// if a table changes, the import must translate.

export const FORMAT_VERSION = 1;
export const LONGEST_LINE_BYTES = 32 * 2 ** 20;

export interface Header {
  slateplane_export: number;
  exported_at: string;
  /** No key of a record, and no version, is higher. */
  last_record_key: number;
  last_version: number;
  /** It lacks some records or classes of its database. */
  is_partial: boolean;
}

export interface End {
  /** Of all lines before it, each with a line feed. */
  sha256: string;
}

/** The classes come first. The import stores them last, so it does not treat them as the other rows. */
export interface ClassRow {
  key: number;
  name: string;
  namespace: string;
  source: string;
  uid: string | null;
  spec: unknown;
  deleted_at: string | null;
  has_waits: boolean;
  /** An edit has yet to reach its records. */
  has_pending_edit: boolean;
}

export interface RowKind {
  table: string;
  columns: string[];
  /**
   * What decides whether a row is exported. `record`: the record in its first column. `class`: its class. `others`: the
   * same, but it tells of other records than those that --where picks. `database`: the export has no filter.
   */
  belongsTo: 'record' | 'class' | 'others' | 'database';
  /** In place of the condition that `belongsTo` gives. It may name the sets `chosen_records` and `chosen_classes`. */
  where?: string;
  /** The SQL for those columns that are not written as they are stored. */
  written?: Record<string, string>;
  /** The SQL for columns that the file lacks. */
  filled?: Record<string, string>;
  /** The columns that hold a record's key, which the import moves past the keys in use. */
  recordKeys?: string[];
  /** What to do with a row that the database has already. Default: fail. */
  onConflict?: string;
}

const names = (text: string): string[] => text.split(/\s+/);
const CHOSEN = 'in (select key from chosen_records)';
const OF_CHOSEN_CLASS = 'in (select key from chosen_classes)';
/** JSON that is stored as text is written as JSON, and read back letter for letter. */
const BODY = { body: 'body::json' };

export const ROW_KINDS: Record<string, RowKind> = {
  record: {
    table: 'records',
    columns: names('key class_key id state archives created_at expires_at traceparent'),
    belongsTo: 'record',
    recordKeys: ['key'],
  },
  slot: {
    table: 'slots',
    columns: names('record_key class_key id slot version count at digest archived_digest body'),
    belongsTo: 'record',
    written: BODY,
    recordKeys: ['record_key'],
  },
  task: {
    table: 'tasks',
    columns: names(`record_key class_key field version owner lease_until due_at attempts done archived stopped rank
      failures attempts_at_reopen error_version lapsed_owner group_key not_before deadline asked_until timeout_at
      failure_cause ready_at step_bytes first_child wait is_child is_stranded is_stale claimed_at is_gated`),
    belongsTo: 'record',
    recordKeys: ['record_key', 'first_child'],
  },
  event: {
    table: 'events',
    columns: names('record_key class_key slot version at body'),
    belongsTo: 'record',
    // An event from before the feed may not have its class yet.
    written: {
      ...BODY,
      class_key: 'coalesce(class_key, (select class_key from slateplane.records where key = record_key))',
    },
    recordKeys: ['record_key'],
  },
  file: { table: 'files', columns: names('record_key key slot'), belongsTo: 'record', recordKeys: ['record_key'] },
  file_piece: {
    table: 'file_pieces',
    columns: names('file_key start bytes'),
    belongsTo: 'record',
    where: `file_key in (select key from slateplane.files where record_key ${CHOSEN})`,
  },
  // A parent or a child that is left out counts as deleted.
  child: {
    table: 'children',
    columns: names('record_key class_key field parent_key parent_field name position root_key depth has_ended'),
    belongsTo: 'record',
    where: `class_key ${OF_CHOSEN_CLASS} and (record_key ${CHOSEN} or parent_key ${CHOSEN})`,
    written: { has_ended: `has_ended or not exists (select from chosen_records where key = record_key)` },
    recordKeys: ['record_key', 'parent_key', 'root_key'],
  },
  tree: { table: 'trees', columns: names('root_key size'), belongsTo: 'record', recordKeys: ['root_key'] },
  dependency: {
    table: 'dependencies',
    columns: names('record_key class_key slot id'),
    belongsTo: 'record',
    recordKeys: ['record_key'],
  },
  upstream_call: {
    table: 'upstream_calls',
    columns: names(
      'record_key class_key field holder_key holder_class counter_slot reserve event heard_at status seen cost is_cut',
    ),
    belongsTo: 'record',
    where: `record_key ${CHOSEN} and holder_key ${CHOSEN}`,
    recordKeys: ['record_key', 'holder_key'],
  },

  paused_queue: {
    table: 'paused_queues',
    columns: names('class_key field'),
    belongsTo: 'class',
    onConflict: 'do nothing',
  },
  depended_task: {
    table: 'depended_tasks',
    columns: names('class_key field'),
    belongsTo: 'class',
    onConflict: 'do nothing',
  },
  schedule: {
    table: 'schedules',
    columns: names('class_key name cron time_zone passed_until'),
    belongsTo: 'class',
    onConflict: 'do nothing',
  },
  pending_expiry: {
    table: 'pending_expiries',
    columns: names('class_key first_key last_key'),
    belongsTo: 'class',
    recordKeys: ['first_key', 'last_key'],
  },
  finished_task: {
    table: 'finished_tasks',
    columns: names('class_key id field'),
    belongsTo: 'class',
    where: `class_key ${OF_CHOSEN_CLASS} and ((select has_all_records from chosen_classes limit 1)
      or (class_key, id) in (select class_key, id from slateplane.dependencies where record_key ${CHOSEN}))`,
    onConflict: 'do nothing',
  },

  gone_record: {
    table: 'events',
    columns: names('class_key version at body'),
    belongsTo: 'others',
    where: `record_key = 0 and class_key ${OF_CHOSEN_CLASS}`,
    written: BODY,
    filled: { record_key: '0', slot: `'gone'` },
    onConflict: 'do nothing',
  },
  gone_mark: {
    table: 'gone_marks',
    columns: names('class_key version slot mark'),
    belongsTo: 'others',
    onConflict: 'do nothing',
  },
  recent_claims: {
    table: 'claim_log',
    columns: names('class_key field group_key at claims total expires_at'),
    belongsTo: 'others',
  },
  follow_up: {
    table: 'follow_ups',
    columns: names('class_key kind id field record_key after_key'),
    belongsTo: 'others',
    where: `kind <> 'purge' and class_key ${OF_CHOSEN_CLASS}`,
    recordKeys: ['record_key', 'after_key'],
  },
  delivery: {
    table: 'deliveries',
    columns: names('key class_key upstream path id field state at attempts due_at'),
    belongsTo: 'others',
    filled: { xact: `'0'::xid8` },
  },

  api_key: {
    table: 'api_keys',
    columns: names('id name hash created_at revoked_at'),
    belongsTo: 'database',
    onConflict: 'do nothing',
  },
  issuer: {
    table: 'issuers',
    columns: names(
      'name registration url audience created_at more_audiences accept_client_id groups_claim scopes has_sign_in',
    ),
    belongsTo: 'database',
    onConflict: 'do nothing',
  },
  audit_entry: {
    table: 'audit',
    columns: names('at operator action details'),
    belongsTo: 'database',
    where: 'true order by key',
    written: { details: 'details::json' },
  },
};

export const CLASS_KEY_COLUMNS = ['class_key', 'holder_class'];

/** The query for a kind's lines. */
export function linesQuery(name: string, { table, columns, belongsTo, where, written = {} }: RowKind): string {
  const usual =
    belongsTo === 'record'
      ? `${columns[0]} ${CHOSEN}`
      : belongsTo === 'database'
        ? 'true'
        : `class_key ${OF_CHOSEN_CLASS}`;
  const selected = columns.map((column) => `${written[column] ?? column} as ${column}`);
  return `select '{"${name}":' || to_json(one) || '}'
    from (select ${selected.join(', ')} from slateplane.${table} where ${where ?? usual}) one`;
}
