import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { classOf } from '../../support/gateway.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const fields = {
  title: { type: 'string', mode: 'soft' },
  rank: { type: 'integer', mode: 'soft' },
  needs: { type: 'array', mode: 'soft' },
  build: { type: 'task', dependsOn: 'needs' },
  review: { type: 'task', after: ['build'] },
};
const roles = {
  agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'], manage: ['build'] },
  viewer: { identities: ['apikey:viewer'], read: ['*'] },
};

beforeAll(() => gateway.apply(...['bulk', 'mixed', 'past'].map((name) => classOf(name, { fields, roles }))));

const linesOf = (records: object[]) => records.map((record) => JSON.stringify(record)).join('\n');
const importFrom = (className: string, input: string, more = {}) =>
  gateway.cli(['record', 'import', className, '-'], { input, ...more });

test('records are queued in the order of the file, and a second run creates only the rest', async () => {
  const records = Array.from({ length: 700 }, (_, index) => ({
    id: `r${(index * 37) % 700}`,
    values: { title: 'é'.repeat(index) },
  }));
  expect((await importFrom('bulk', linesOf(records.slice(0, 300)))).stdout).toContain('Created 300.');
  const file = join(gateway.folder, 'saved.jsonl');
  writeFileSync(file, `\ufeff${linesOf(records).replaceAll('\n', '\r\n\r\n')}`);
  const second = await gateway.cli(['record', 'import', 'bulk', file, '-o', 'json']);
  expect([JSON.parse(second.stdout), second.code]).toEqual([{ created: 400, existed: 300, refused: 0 }, 0]);
  const { records: listed } = await gateway
    .client()
    .class('bulk')
    .snapshot({ order_by: '@created', fields: ['title'] });
  expect(listed.map(({ id, fields }) => ({ id, values: { title: fields.title.value } }))).toEqual(records);
});

test('each bad line is named by its number, and the others are created', async () => {
  const lines = {
    '{"id": 7, "values": {"title": null, "rank": 1}}': undefined,
    '{"id": "comma",}': 'It is not valid JSON',
    '[1]': 'Each line is one object',
    '{"id": "flat", "title": "x"}': '"title" is not a known key',
    '{"values": {}}': 'id is required',
    '{"id": "typed", "values": {"title": "x", "rank": "high"}}': 'values.rank must be of type integer',
    '{"id": "misspelt", "values": {"titel": "x"}}': 'UNKNOWN_FIELD',
    '{"id": "rounded", "values": {"rank": 12345678901234567890}}': 'values.rank is a number that',
    '{"id": "nul", "values": {"title": "\\u0000"}}': 'NUL',
    '{"id": "unmanaged", "done": ["review"]}': 'FORBIDDEN',
    [`{"id": "long", "values": {"title": "${'x'.repeat(1_000_000)}"}}`]: 'It is longer than 1000000 bytes',
    '{"id": "last"}': undefined,
  };
  const { stdout, stderr, code } = await importFrom('mixed', Object.keys(lines).join('\n'));
  expect([stdout, code]).toEqual(['Created 2. 0 existed already, and 10 were refused.\n', 1]);
  for (const [index, words] of Object.values(lines).entries()) {
    expect(stderr.split('\n').find((line) => line.startsWith(`line ${index + 1}: `))).toEqual(
      words && expect.stringContaining(words),
    );
  }
  expect((await gateway.client().class('mixed').list()).records.map(({ id }) => id)).toEqual(['7', 'last']);
  expect((await importFrom('mixed', '[\n{"id": "a"}\n]')).stderr).toContain('is a JSON array');
  expect((await importFrom('mixed', '\n')).stderr).toContain('has no records');
  const asViewer = await importFrom('mixed', '{"id": "a"}', { env: { SLATEPLANE_TOKEN: gateway.keys.viewer } });
  expect(asViewer.stderr).toContain('you may not create records');
});

test('a task that is done is never offered, and what waits for it is ready', async () => {
  await importFrom(
    'past',
    linesOf([
      { id: 'later', values: { needs: ['old'] } },
      { id: 'old', done: ['build'] },
    ]),
  );
  const past = gateway.client().class('past');
  const claimed = async (task: string) => (await past.claimMany(task, 10)).map(({ id }) => id);
  expect([await claimed('build'), await claimed('review')]).toEqual([['later'], ['old']]);
  expect((await past.create('direct', {}, { done: ['build'] })).fields.build.state).toBe('done');
});
