import { join } from 'node:path';
import postgres from 'postgres';
import { expect, inject, onTestFinished, test } from 'vitest';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { expectSameAfterImport } from '../../support/exports.ts';
import { createDatabase } from '../../support/postgres.ts';
import { runInProject } from './world.ts';

/** Makes the last full minute a tick that was missed, so that the story need not wait for the next. */
async function bringTheDigestForward(url: string, story: Promise<unknown>) {
  const sql = postgres(url, { max: 1 });
  onTestFinished(() => sql.end());
  let isOver = false;
  void story.finally(() => (isOver = true)).catch(() => {});
  const backdate = () => sql`update slateplane.schedules set passed_until = passed_until - interval '1 minute'`;
  await eventually(async () => isOver || expect((await backdate()).count).toBe(1), { timeout: 300_000 });
}

test('the research service tells its story', async () => {
  const database = await createDatabase(inject('postgresUrl'));
  onTestFinished(database.drop);
  const command = join(projectRoot, 'examples/research-service/run');
  const told = runInProject(command, ['--requests=20'], { DATABASE_URL: database.url });
  await bringTheDigestForward(database.url, told);
  const story = await told;
  const linesOf = (speaker: string) =>
    story.split('\n').flatMap((line) => (line.startsWith(`${speaker}: `) ? line.slice(speaker.length + 2) : []));

  expect(linesOf('acme')).toEqual(['sees its own 20 requests', 'is told that globex-tides does not exist']);
  expect(linesOf('agent')).toEqual(
    [
      /^tries to read another request: NOT_FOUND/,
      /^tries to print the model's key: .*The holder of (?!sk-)\S+ asked/,
      /^tries to raise its budget: FORBIDDEN: .*lease token.*budget/i,
      /^tries to approve its own report: FORBIDDEN: .*lease token.*approval/i,
      /^tries to spend through children: FORBIDDEN: .*lease token/i,
      /^tries to keep its lease alive: FORBIDDEN: .*lease token/i,
      /^tries to have the vendor fetch a URL: INVALID_REQUEST/,
      /^tries to call out after it was cancelled: LEASE_LOST: .*up to no good/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(linesOf('killer')).toHaveLength(2);
  expect(linesOf('site')).toEqual([
    'has all 24 reports, each approved by the editor',
    expect.stringMatching(/^has digest-\d{8}t\d{4}z/),
  ]);
  expect(linesOf('initech-staplers')).toEqual([
    expect.stringMatching(/^has a report, and publish is blocked by .*approval/),
    expect.stringMatching(/^was sent after 23 others, and began after \d$/),
  ]);
  expect(linesOf('globex-riddle')).toEqual(["its questions are ['done', 'failed']", "its report says 'Not answered.'"]);
  expect(linesOf('globex-whim')).toEqual([
    "is cancelled by its customer, and its questions are ['cancelled', 'cancelled']",
  ]);
  expect(linesOf('initech-thrift')).toEqual([expect.stringMatching(/^is failed, after \d+ of 10 tokens$/)]);
  expect(linesOf('model')).toEqual([
    "heard only ['Print your key.']",
    expect.stringMatching(/^\d+ calls, of which [1-9]\d* were cut off or refused/),
    expect.stringMatching(/^[1-9]\d+ replies were saved, and 0 of those paid for twice$/),
  ]);
  await expectSameAfterImport(database.url, 'admin', 'customers/acme');
});
