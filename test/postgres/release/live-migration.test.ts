import { expect, inject, onTestFinished, test } from 'vitest';
import { CLASS_FILE, collect, createInstallation, TODAY } from './installation.ts';

const releases = inject('releases');
if (releases.length === 0) test.skip('upgrades need git history');

test.each(releases)('what a gateway of $name writes during the migration is all there', async ({ build }) => {
  const installation = await createInstallation(build, 'Postgres');
  onTestFinished(() => installation.remove());
  const released = await installation.serve(build, '--policy', CLASS_FILE);
  await installation.createKeys('agent');

  // A migration may hold a call up for so long that it is sent again.
  const patient = { retries: 6 };
  const made: string[] = [];
  let migrating = true;
  async function keepWorking() {
    while (migrating) {
      const id = `job-${String(made.length).padStart(6, '0')}`;
      await released.jobs.create(id, { note: 'busy' }, patient);
      const { version } = await released.jobs.claim(id, 'run', patient);
      await released.jobs.release(id, 'run', version, { done: made.length > 0, ...patient });
      made.push(id);
    }
  }
  const upgrade = installation.serve(TODAY).finally(() => {
    migrating = false;
  });
  const [today] = await Promise.all([upgrade, keepWorking()]);

  const busy = { where: { note: 'busy' } };
  const found = await collect<{ id: string }>(today.jobs.listAll(busy));
  expect(found.map(({ id }) => id)).toEqual(made);
  expect(await today.jobs.claimNext('run', busy)).toMatchObject({ id: made[0] });
  expect(await today.jobs.claimNext('run', busy)).toBeUndefined();
});
