import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, inject } from 'vitest';
import { createKey } from '../../../../shared/identity/api-keys.ts';
import { editClasses, fillQueues, listClasses, retireClass } from '../../../../shared/store/classes/classes.ts';
import { saveClasses } from '../../../../shared/store/classes/save-classes.ts';
import { connect, type Database } from '../../../../shared/store/database.ts';
import { openEmbedded } from '../../../../shared/store/embedded/open-embedded.ts';
import { fillIndexes } from '../../../../shared/store/finding/fill-indexes.ts';
import { migrate } from '../../../../shared/store/migrate.ts';
import { classOf } from '../../../support/gateway.ts';
import { httpCaller } from '../../../support/http-caller.ts';

export const FIELDS = {
  status: { type: 'string', mode: 'versioned', enum: ['open', 'mitigating', 'resolved'] },
  severity: { type: 'integer', mode: 'versioned' },
  cause: { type: 'string', mode: 'versioned' },
  summary: { type: 'string', mode: 'soft' },
  data: { type: 'object', mode: 'soft' },
  findings: { type: 'append' },
  fix: { type: 'task' },
};
export const ROLES = {
  lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'] },
  peer: { identities: ['apikey:peer'], read: ['*'], write: ['*'], claim: ['*'] },
  viewer: { identities: ['apikey:viewer'], read: ['status', 'summary'] },
};

export const unique = (prefix: string) => `${prefix}-${randomBytes(5).toString('hex')}`;

/** Declares the tests once for each deployment. They share its database, so each makes a class of its own. */
export function onEveryDeployment(declare: (deployment: ReturnType<typeof openDeployment>) => void) {
  describe.each(inject('deployments'))('on $name', (address) => declare(openDeployment(address)));
}

function openDeployment({ url, databaseUrl, dataDir }) {
  let database: Database;
  let close: () => Promise<void>;
  beforeAll(async () => {
    if (dataDir) ({ database, close } = await openEmbedded(dataDir, 'command'));
    else [database, close] = [connect(databaseUrl, { prepare: false, timeoutSeconds: 0 }), () => database.end()];
    await migrate(database);
  });
  afterAll(() => close());

  const keys = new Map<string, Promise<string>>();
  function keyOf(name: string) {
    if (!keys.has(name))
      keys.set(
        name,
        createKey(database, name).then(({ key }) => key),
      );
    return keys.get(name);
  }
  const as = (name: string, headers = {}, base = '') => httpCaller(url + base, keyOf(name), headers);

  /** A class with FIELDS and ROLES, but for what `spec` replaces. Its callers' paths start at the class's own. */
  async function newClass(spec = {}, name = unique('class'), namespace = 'default') {
    /** Gives the edit's report. One that is refused changes nothing. */
    async function tryEdit(changed = {}, options = {}) {
      const valid = classOf(name, { fields: FIELDS, roles: ROLES, ...spec, ...changed }, namespace);
      const [report] = await editClasses(database, (sql) =>
        saveClasses(sql, [valid], { source: 'file', who: { operator: 'test' }, accept: [], ...options }),
      );
      await fillQueues(database);
      await fillIndexes(database);
      return report;
    }
    async function edit(changed = {}) {
      expect((await tryEdit(changed)).unsafe).toBeUndefined();
    }
    /** Makes an edit that is refused at first. */
    async function acceptEdit(changed = {}) {
      const { code } = (await tryEdit(changed)).unsafe;
      expect((await tryEdit(changed, { accept: [code] })).refused).toBe(false);
    }
    await edit();
    const { key } = (await listClasses(database)).find((one) => one.name === name && one.namespace === namespace);
    const caller = (who: string, headers = {}) => as(who, headers, `/v1/classes/${name}`);
    const lead = caller('lead');
    return {
      name,
      key,
      tryEdit,
      edit,
      acceptEdit,
      as: caller,
      lead,
      peer: caller('peer'),
      viewer: caller('viewer'),
      remove: () => editClasses(database, (sql) => retireClass(sql, key)),
      /** Creates a record with these values, and gives its fields. */
      async create(id: string, values = {}) {
        const writes = Object.entries(values).map(([field, value]) => ({ field, value }));
        return ok(await lead.post('/records', { id, writes }), 201).fields;
      },
      /** Makes its time to live run out now. */
      expire: (id: string) => database`
        update slateplane.records set expires_at = clock_timestamp()
        where class_key = ${key} and id = ${id} and state = 'live'`,
    };
  }

  return { url, as, keyOf, newClass, database: () => database };
}

/** The body of a response that must have succeeded. */
export function ok(response, status = 200) {
  expect(response.error).toBeUndefined();
  expect(response.status).toBe(status);
  return response.body;
}

export function refusal(response) {
  return `${response.status} ${response.code}`;
}

export const set = (field: string, value: unknown, more = {}) => ({ writes: [{ field, value, ...more }] });

/** Lets a held lease run out, without waiting for it. */
export async function lapse(caller, id: string, version: number) {
  ok(await caller.post(`/records/${id}/tasks/fix/renew`, { version, lease_seconds: 0.000001 }));
}

/** The records of all pages of a list. */
export async function allRecords(caller, query: string | URLSearchParams) {
  const records = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = ok(await caller.get(`/records?${query}&cursor=${cursor}`));
    records.push(...page.records);
    cursor = page.next_cursor;
  }
  return records;
}

export async function allIds(caller, query: string | URLSearchParams) {
  return (await allRecords(caller, query)).map(({ id }) => id);
}
