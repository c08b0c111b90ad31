import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const jobs = (options = {}) => gateway.client(options).class('jobs');
async function json(line) {
  const { stdout, stderr } = await gateway.cli([...line.split(' '), '-o', 'json']);
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}
const valuesOf = ({ events }) => events.map(({ value }) => value);

test('a follower of a class starts from a snapshot, outlasts an outage, and can resume', async () => {
  for (const id of ['mirror-1', 'mirror-2', 'mirror-3']) await jobs().create(id, { log: 'old' });
  const { records, history_cursor } = await jobs().snapshot({ prefix: 'mirror-', limit: 2 });
  expect(records).toHaveLength(3);
  await jobs().write('mirror-3', { log: 1 });
  await jobs().create('elsewhere', { log: 'passed over' });

  let failures = 0;
  const flaky = (url, init) => (failures-- > 0 ? Promise.reject(new TypeError('fetch failed')) : fetch(url, init));
  const [stop, seen] = [new AbortController(), []];
  let saved = history_cursor;
  function onCursor(cursor) {
    saved = cursor;
    if (seen.length === 3) stop.abort();
  }
  const options = { prefix: 'mirror-', field: 'log', limit: 1 };
  const follower = jobs({ fetch: flaky, retries: 0 }).follow({
    ...options,
    cursor: saved,
    signal: stop.signal,
    onCursor,
  });
  for await (const { id, value } of follower) {
    failures = seen.push([id, value]) === 1 ? 2 : 0;
    await jobs().write(`mirror-${value}`, { log: value + 1 });
  }
  expect(seen).toEqual([
    ['mirror-3', 1],
    ['mirror-1', 2],
    ['mirror-2', 3],
  ]);
  expect(
    (
      await jobs()
        .follow({ ...options, cursor: saved })
        .next()
    ).value,
  ).toMatchObject({ id: 'mirror-3', value: 4 });
});

test('an id that is undefined does not stand for the class', async () => {
  await expect(jobs().follow(undefined).next()).rejects.toMatchObject({ code: 'INVALID_ID' });
});

test('record history reads a class, or backwards, and goes on from its cursor', async () => {
  await jobs().create(
    'told',
    [1, 2, 3].map((value) => ({ field: 'log', value })),
  );
  const [newest, start] = await Promise.all([
    json('record history jobs --prefix told --order newest --limit 2'),
    json('record history jobs --prefix told --field log --limit 2'),
  ]);
  expect([valuesOf(newest), valuesOf(start)]).toEqual([
    [3, 2],
    [1, 2],
  ]);

  const line = `record history jobs --prefix told --follow --cursor=${start.next_cursor}`;
  const { child, output, exited } = gateway.startCli(line.split(' '));
  onTestFinished(() => void child.kill());
  await eventually(() => expect(output.stdout).toMatch(/^TIME +ID +VERSION.*\n\S+ +told .* log +3\n$/));
  await jobs().create('told-too');
  await eventually(() => expect(output.stdout).toMatch(/ told-too .* create\n$/));
  child.kill('SIGINT');
  expect((await exited).code).toBe(0);
});
