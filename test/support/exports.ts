import { Readable } from 'node:stream';
import { expect, inject } from 'vitest';
import { createKey } from '../../shared/identity/api-keys.ts';
import { afterRestore } from '../../shared/store/admin/after-restore.ts';
import { listClasses } from '../../shared/store/classes/classes.ts';
import { connect, type Database } from '../../shared/store/database.ts';
import { openEmbedded } from '../../shared/store/embedded/open-embedded.ts';
import { exportDatabase } from '../../shared/store/exports/export-database.ts';
import { importDatabase } from '../../shared/store/exports/import-database.ts';
import { migrate } from '../../shared/store/migrate.ts';
import { sweep } from '../../shared/store/upkeep/sweep.ts';
import { eventually } from './eventually.ts';
import { serveGateway } from './gateway.ts';
import { createDatabase } from './postgres.ts';

const OPERATOR = { operator: 'test' };

export async function exportText(database: Database, options = {}) {
  const parts: string[] = [];
  await exportDatabase(database, { ...OPERATOR, ...options, write: async (lines) => void parts.push(lines) });
  return parts.join('');
}

export function importText(database: Database, text: string | Buffer) {
  return importDatabase(database, Readable.from([Buffer.from(text)]), OPERATOR);
}

/** A database with the schema and nothing else, and a gateway on it. */
export async function startEmpty() {
  const { url: databaseUrl, drop } = await createDatabase(inject('postgresUrl'));
  const database = connect(databaseUrl, { timeoutSeconds: 0 });
  await migrate(database);
  const { url, stop } = await serveGateway({ database });
  return { url, database, databaseUrl, stop: () => stop().then(() => database.end().then(drop)) };
}

/** The answer to every kind of read that a key can make, by its path. Cursors are of one database, so they are left out. */
export async function readEverything(url: string, key: string) {
  const answers = {};
  async function get(path: string) {
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${key}` } });
    const text = response.headers.has('etag')
      ? Buffer.from(await response.arrayBuffer()).toString('hex')
      : await response.text();
    return response.headers.has('etag') ? { bytes: text } : JSON.parse(text);
  }
  /** All pages. */
  async function read(path: string, list?: string) {
    const { next_cursor, history_cursor: _, ...first } = await get(path);
    answers[path] = first;
    for (let [cursor, page] = [next_cursor, first]; cursor && page[list]?.length > 0; cursor = page.next_cursor) {
      page = await get(`${path}&cursor=${encodeURIComponent(cursor)}`);
      first[list].push(...page[list]);
    }
    return first[list] ?? [];
  }

  await read('/v1/whoami');
  for (const { name, fields } of await read('/v1/classes', 'classes')) {
    const base = `/v1/classes/${name}`;
    const having = (test) => Object.keys(fields).filter((field) => test(fields[field]));
    const tasks = having(({ mode }) => mode === 'task');
    await read(`${base}/history?limit=500`, 'events');
    for (const task of tasks) {
      await read(`${base}/tasks/${task}`);
      await read(`${base}/tasks/${task}/errors`);
      await read(`${base}/records?where=${task}:ready&order_by=${task}`, 'records');
    }
    for (const field of having(({ index }) => index)) await read(`${base}/records?order_by=-${field}`, 'records');
    if (having(({ search }) => search).length > 0) await read(`${base}/records?search=lid`, 'records');
    for (const source of ['archived=false', 'archived=true']) {
      for (const { id } of await read(`${base}/records?${source}`, 'records')) {
        const at = `${base}/records/${encodeURIComponent(id)}`;
        await read(`${at}?${source}`);
        await read(`${at}/history?${source}`, 'events');
        for (const field of having(({ type }) => type === 'file')) await read(`${at}/files/${field}?${source}`);
        for (const task of source === 'archived=true' ? [] : tasks) {
          await read(`${at}/tasks/${task}/steps?`, 'steps');
          await read(`${at}/tasks/${task}/children?`, 'children');
        }
      }
    }
  }
  return answers;
}

async function open(place: string) {
  if (!place.startsWith('postgres')) return openEmbedded(place, 'command');
  const database = connect(place, { timeoutSeconds: 0 });
  return { database, close: () => database.end() };
}

/** Moves an example's database, at a URL or in a folder, once its programs have ended, and reads both as each of these keys. */
export async function expectSameAfterImport(place: string, ...keyNames: string[]) {
  const { database, close } = await open(place);
  const [source, copy] = await Promise.all([serveGateway({ database }), startEmpty()]);
  try {
    const keys = await Promise.all(keyNames.map(async (name) => (await createKey(database, name)).key));
    // A lease that lapsed after the export would get another version in each database.
    await afterRestore(database, OPERATOR);
    await sweep(database);
    const { classes, records } = await importText(copy.database, await exportText(database));
    expect(classes.length).toBe((await listClasses(database)).length);
    expect(records).toBeGreaterThan(0);
    for (const key of keys) {
      await eventually(async () => {
        const [before, after] = await Promise.all([source, copy].map(({ url }) => readEverything(url, key)));
        expect(Object.keys(before).filter((path) => path.includes('/records/')).length).toBeGreaterThan(0);
        expect(after).toEqual(before);
      });
    }
  } finally {
    await Promise.all([source.stop().then(close), copy.stop()]);
  }
}
