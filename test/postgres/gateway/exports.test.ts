import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { createKey } from '../../../shared/identity/api-keys.ts';
import { applyFileClasses } from '../../../shared/store/classes/apply-file-classes.ts';
import { exportDatabase } from '../../../shared/store/exports/export-database.ts';
import { ROW_KINDS } from '../../../shared/store/exports/format.ts';
import { runCli } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { exportText, importText, readEverything, startEmpty } from '../../support/exports.ts';
import { classOf, startGateway } from '../../support/gateway.ts';
import { CLASSES, tellStory } from './exports/story.ts';

let [source, story, whole, lead, before] = [];

beforeAll(async () => {
  source = await startGateway(inject('postgresUrl'));
  story = await tellStory(source);
  lead = await source.key('lead');
  whole = await exportText(source.database);
  before = await readEverything(source.url, lead);
});
afterAll(() => source.stop());

async function newTarget() {
  const target = await startEmpty();
  onTestFinished(target.stop);
  const classes = async (name = 'lead') => {
    const client = createClient({ url: target.url, token: (await createKey(target.database, name)).key });
    return { orders: client.class('orders'), parts: client.class('parts') };
  };
  return { ...target, classes };
}

const ofOrders = (answers) =>
  Object.fromEntries(Object.entries(answers).filter(([path]) => /classes\/(orders|parts)/.test(path)));

test('an import gives the same answers to every read, to a limited role too, and the work goes on', async () => {
  const target = await newTarget();
  expect(await importText(target.database, whole)).toMatchObject({ records: 11, left_credentials: false });
  expect(await readEverything(target.url, lead)).toEqual(before);
  const customer = await source.key('customers/acme');
  expect(await readEverything(target.url, customer)).toEqual(await readEverything(source.url, customer));
  const withoutKeys = (text: string) => text.split('\n').filter((line) => /^\{"(api_key|issuer)"/.test(line));
  expect(withoutKeys(await exportText(target.database))).toEqual(withoutKeys(whole));

  const { orders, parts } = await target.classes();
  const state = async (id: string) => (await orders.get(id)).fields.build.state;
  await orders.release('held', 'build', story.held.version, { done: true });
  const right = await parts.claim('right', 'make');
  expect(right.version).toBeGreaterThan(story.held.version + 1_000_000);
  await parts.release('right', 'make', right.version, { done: true });
  await orders.write('asking', { approval: 'yes' });
  expect(await Promise.all(['next', 'parent', 'asking'].map(state))).toEqual(['ready', 'ready', 'ready']);
  expect((await orders.claimMany('build', 10)).map(({ id }) => id)).toContain('parent');
  expect((await target.database`select id from slateplane.deliveries`).map(({ id }) => id)).toContain('done');
});

test("a database that is in use takes the classes that it lacks, and none of the file's keys", async () => {
  const target = await newTarget();
  const roles = { lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'] } };
  await applyFileClasses(target.database, [classOf('notes', { fields: { text: { type: 'append' } }, roles })]);
  const { key } = await createKey(target.database, 'lead');
  const notes = createClient({ url: target.url, token: key }).class('notes');
  for (const id of ['a', 'b', 'c']) await notes.create(id, { text: id });
  // As after a restart, which skips the very versions that the file has.
  await target.database`select slateplane.skip_versions()`;
  const own = await readEverything(target.url, key);

  expect((await importText(target.database, whole)).left_credentials).toBe(true);
  const after = await readEverything(target.url, key);
  expect(ofOrders(after)).toEqual(ofOrders(before));
  expect(after['/v1/classes/notes/history?limit=500']).toEqual(own['/v1/classes/notes/history?limit=500']);
  await expect(createClient({ url: target.url, token: lead }).whoami()).rejects.toMatchObject({
    code: 'UNAUTHENTICATED',
  });
  await expect(importText(target.database, whole)).rejects.toThrow('has records in this database already');
});

test('a class that has only been applied is filled, unless it differs', async () => {
  const target = await newTarget();
  await applyFileClasses(target.database, [CLASSES[0], { ...CLASSES[1], description: 'Edited.' }]);
  await expect(importText(target.database, whole)).rejects.toThrow('another class named "parts"');
  await applyFileClasses(target.database, CLASSES);
  await importText(target.database, whole);
  expect(await readEverything(target.url, lead)).toEqual(before);
});

test('a file that is cut off or changed imports nothing, and the whole one still can', async () => {
  const target = await newTarget();
  const lines = whole.trimEnd().split('\n');
  const damaged = {
    'is empty': '',
    'cut off after line 1.': `${lines[0]}\n`,
    [`cut off after line ${lines.length - 1}.`]: lines.slice(0, -1).join('\n'),
    'cut off': whole.slice(0, whole.length / 2),
    'checksum differs': lines.filter((line) => !line.includes('a cracked lid')).join('\n'),
    'cannot be stored': whole.replace('"state":"live"', '"state":"lve"'),
    "after the export's end": whole + whole,
    'needs a later release': whole.replace('"slateplane_export":1', '"slateplane_export":2'),
    'record import': '{"id": "a"}\n',
    'Line 2 is longer than': `${lines[0]}\n${'x'.repeat(33 * 2 ** 20)}`,
  };
  for (const [words, text] of Object.entries(damaged))
    await expect(importText(target.database, text)).rejects.toThrow(words);
  const [{ rows }] = await target.database`
    select (select count(*) from slateplane.classes) + (select count(*) from slateplane.records)
      + (select count(*) from slateplane.api_keys) as rows`;
  expect(Number(rows)).toBe(0);
  await importText(target.database, Buffer.from(`\ufeff${lines.join('\r\n\r\n')}`, 'utf16le'));
  expect(await readEverything(target.url, lead)).toEqual(before);
});

test("--where gives one customer's records, and nothing of the others", async () => {
  const text = await exportText(source.database, { where: [{ field: 'customer', text: 'acme' }] });
  expect(text).not.toMatch(/globex|private|other"|"api_key"/);
  const target = await newTarget();
  expect((await importText(target.database, text)).records).toBe(10);
  const customer = await createKey(target.database, 'customers/acme');
  const [after, expected] = [
    await readEverything(target.url, customer.key),
    await readEverything(source.url, await source.key('customers/acme')),
  ].map((answers) => Object.entries(answers).filter(([path]) => path.includes('/records')));
  expect(after).toEqual(expected);
});

test('a tree that a filter cuts leaves no parent waiting, and no child running without its budget', async () => {
  const [parents, children] = [await newTarget(), await newTarget()];
  await importText(parents.database, await exportText(source.database, { classes: ['orders'] }));
  const { orders } = await parents.classes();
  expect((await orders.claimMany('build', 10)).map(({ id }) => id)).toContain('parent');
  await importText(children.database, await exportText(source.database, { classes: ['parts'] }));
  const { parts } = await children.classes();
  await eventually(async () => expect((await parts.get('right')).fields.make.state).toBe('cancelled'));
});

test('an export is of one moment, while work goes on', async () => {
  const busy = await newTarget();
  await importText(busy.database, whole);
  const { orders } = await busy.classes();
  let [text, made] = ['', 0];
  async function write(lines: string) {
    text += lines;
    await orders.create(`meanwhile-${made++}`, { title: 'meanwhile' });
  }
  await exportDatabase(busy.database, { operator: 'test', write });
  expect(made).toBeGreaterThan(5);
  expect(text).not.toContain('meanwhile');
});

test('the commands move data to the embedded database and back', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-export-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const embedded = `--data-dir=${join(folder, 'data')}`;
  expect((await runCli(['admin', 'export', embedded])).stderr).toContain('there is no database in');
  expect((await runCli(['admin', 'import', '-', embedded], { input: whole })).stdout).toContain('records imported: 11');
  const file = join(folder, 'backup.jsonl');
  writeFileSync(file, (await runCli(['admin', 'export', embedded])).stdout);
  const target = await newTarget();
  await runCli(['admin', 'import', file], { env: { DATABASE_URL: target.databaseUrl } });
  expect(await readEverything(target.url, lead)).toEqual(before);
  const partial = await runCli(['admin', 'export', '--class=parts'], { env: { DATABASE_URL: target.databaseUrl } });
  expect(partial.stderr).toContain('leaves out a parent or a child of 2 record(s)');
});

// Neither file is ever written again. A new format adds a pair.
test('an export of format 1 gives the answers that its release gave', async () => {
  const stored = (name: string) => readFileSync(join(import.meta.dirname, 'exports', name), 'utf8');
  const target = await newTarget();
  await importText(target.database, stored('format-1.jsonl'));
  const answers = stored('format-1-answers.jsonl')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { key } = await createKey(target.database, 'lead');
  expect(await readEverything(target.url, key)).toMatchObject(Object.fromEntries(answers));
});

test('each table and column is exported, or is known to be left out', async () => {
  const derived = `class_rules task_rules value_rules field_indexes sort_entries postings records_to_unindex task_counts
    task_groups group_changes filtered_queues queue_entries classes slots.indexed files.discard_at`;
  const ofOneDatabase = `migrations routines rules pending_indexes feed feed_backfill feed_resets skipped_versions replies
    lease_tokens clusters cluster_keys cluster_objects refused_classes watch_health events.xact deliveries.xact audit.key
    follow_ups.key follow_ups.origin pending_expiries.key upstream_calls.key`;
  const exported = Object.values(ROW_KINDS).flatMap(({ table, columns }) =>
    columns.map((column) => `${table}.${column}`),
  );
  const known = new Set([...exported, ...`${derived} ${ofOneDatabase}`.split(/\s+/)]);
  const columns = await source.database`
    select table_name as table, column_name as column from information_schema.columns where table_schema = 'slateplane'`;
  expect(columns.filter(({ table, column }) => !known.has(table) && !known.has(`${table}.${column}`))).toEqual([]);
});
