import type { Database } from '../../shared/store/database.ts';
import { classOf } from './gateway.ts';

export const JOBS = classOf('jobs', {
  fields: {
    status: { type: 'string', mode: 'versioned' },
    batch: { type: 'integer', mode: 'versioned' },
    note: { type: 'string', mode: 'versioned' },
    log: { type: 'append' },
    work: { type: 'task', lease: '1h' },
  },
  roles: { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'] } },
  ttl: { after: '168h' },
});

export const INDEXED_JOBS = {
  ...JOBS,
  fields: JOBS.fields.map((field) => ({
    ...field,
    ...(field.name === 'batch' && { index: true as const }),
    ...((field.name === 'note' || field.name === 'log') && { search: true as const }),
  })),
};

const AUTHOR = '"by":"apikey:agent","strength":"shared-secret"';

/**
 * The rows that `count` creations of JOBS with a status and a batch would leave, written in bulk: through the gateway a million
 * would take many minutes. Ids run from PREFIX0, and every ten records are a batch.
 */
export async function seedRecords(database: Database, { count, prefix = 'r', lifetime = '168 hours' }) {
  await database.begin(async (sql) => {
    const [{ key: classKey }] = await sql`select key from slateplane.classes where name = ${JOBS.name}`;
    await sql`create temporary table added (key bigint, id text, batch int, version bigint) on commit drop`;
    await sql`
      with records as (
        insert into slateplane.records (class_key, id, archives, created_at, expires_at)
        select ${classKey}, ${prefix}::text || n, false, now(), now() + ${lifetime}::text::interval
        from generate_series(0, ${count - 1}::int) n returning key, id)
      insert into added
      select key, id, substr(id, ${prefix.length + 1}::int)::int / 10, (select nextval('slateplane.versions')) + key * 3 from records`;
    await sql`select setval('slateplane.versions', max(version) + 3) from added`;
    const values = sql`
      added, lateral (values ('value:status', version + 1, '"open"'), ('value:batch', version + 2, batch::text))
        as field (slot, field_version, json),
      lateral (select '{"action":"write",' || ${AUTHOR}::text || ',"value":' || json || '}' as body) event`;
    await sql`
      insert into slateplane.slots (record_key, version, at, class_key, slot, id, digest, body)
      select key, field_version, now(), ${classKey}, slot, id, json, body from ${values}`;
    await sql`
      insert into slateplane.events (record_key, version, at, slot, body, class_key)
      select key, version, now(), 'record', '{"action":"create",' || ${AUTHOR}::text || '}', ${classKey}::int from added
      union all select key, field_version, now(), slot, body, ${classKey}::int from ${values} order by 1, 2`;
    await sql`insert into slateplane.tasks (record_key, class_key, field) select key, ${classKey}, 'work' from added`;
  });
  await database`vacuum analyze`;
  await database`checkpoint`;
}

/** Gives each seeded record the note "printer case BATCH", without its event. */
export async function addNotes(database: Database) {
  await database`
    insert into slateplane.slots (record_key, version, at, class_key, slot, id, digest, body)
    select record_key, version, at, class_key, 'value:note', id, json,
      '{"action":"write",' || ${AUTHOR}::text || ',"value":' || json || '}'
    from slateplane.slots, concat('"printer case ', digest, '"') json where slot = 'value:batch'`;
}
