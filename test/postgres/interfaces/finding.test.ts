import { beforeAll, expect, test } from 'vitest';
import { FINDING_FILE, useGateway } from './fixture.ts';

const gateway = useGateway({}, FINDING_FILE);
const tickets = () => gateway.client().class('tickets');

beforeAll(async () => {
  await tickets().create('a', { subject: 'the disk is full', severity: 2, tags: ['db'] });
  await tickets().create('b', { subject: 'disks fail', severity: 10, tags: ['db', 5] });
  await tickets().create('c', { subject: 'slow sign-in', severity: 3, needs: ['a'] });
  await tickets().create('d');
});

test.each([
  [{ where: { severity: { gt: 2, lte: 10, lt: undefined } } }, 'bc'],
  [{ where: { tags: { contains: 5 } } }, 'b'],
  [{ where: { subject: { set: false } } }, 'd'],
  [{ where: { draft: ['blocked', 'failed'] } }, 'c'],
  [{ where: [{ field: 'severity', op: 'in', value: [2, 3] }] }, 'ac'],
  [{ order_by: '-severity' }, 'bcad'],
  [{ search: 'disk -full' }, 'b'],
])('the client lists %j', async (options, expected) => {
  const { records } = await tickets().snapshot({ ...options, limit: 1 });
  expect(records.map(({ id }) => id).join('')).toBe(expected);
});

test('an empty list of fields gives ids and times alone', async () => {
  const [first] = (await tickets().list({ fields: [] })).records;
  expect([first.fields, first.updated_at]).toEqual([{}, expect.any(String)]);
});

test.each([
  [
    '--where severity>2 --where severity<=10 --order-by -severity --fields severity',
    /^ID +SEVERITY +AGE\nb +10 .*\nc +3 .*\n$/,
  ],
  ['--contains tags=db --unset needs --set severity --search full --fields=', /^ID +AGE +MATCH\na .*disk is full\n$/],
  ['--where draft=blocked --columns draft', /\nc +blocked by a \(ready\) +\w+\n$/],
])('record list %s', async (flags, expected) => {
  const { stdout, stderr } = await gateway.cli(`record list tickets ${flags}`.split(' '));
  expect(stdout, stderr).toMatch(expected);
});

test('record list gives the cursors from which to list on, and to follow', async () => {
  const list = async (...flags) =>
    JSON.parse((await gateway.cli(['record', 'list', 'tickets', '-ojson', ...flags])).stdout);
  const first = await list('--limit=3');
  expect(await list(`--cursor=${first.next_cursor}`)).toMatchObject({ records: [{ id: 'd' }], next_cursor: null });
  await tickets().write('d', { tags: [] });
  expect((await tickets().feed({ cursor: first.history_cursor })).events).toMatchObject([{ id: 'd', field: 'tags' }]);
});

test('a filter or an order that does not exist is told what does', async () => {
  expect((await gateway.cli(['record', 'list', 'tickets', '--where', 'severity!=3'])).stderr).toContain('no "!="');
  await expect(tickets().list({ order_by: 'created_at' })).rejects.toThrow('@created');
  await expect(tickets().claimNext('draft', { where: { subject: { set: true } } })).rejects.toThrow(/op must be.*"eq"/);
});
