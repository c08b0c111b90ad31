import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runContexts } from '../../../controller/contexts/run-contexts.ts';
import { eventually } from '../../support/eventually.ts';
import { cluster, createNamespace, noCluster, ready, sharedContext, startTerm, useWorld } from './world.ts';

// The reconciler runs in this process, with its minutes shortened to fractions of a second.
describe.skipIf(noCluster)('what the controller does on a timer', () => {
  const world = useWorld();
  let ns: string;
  let stop: () => Promise<void>;
  beforeAll(async () => {
    const { context, end } = await startTerm(world.database);
    const running = runContexts(context, context.shared, { fullPassMs: 500, recountMs: 200 });
    stop = () => {
      end();
      return running;
    };
    ns = await createNamespace('passes');
    await cluster.apply(sharedContext(ns, 'timed'));
    await ready(ns, 'timed');
  });
  afterAll(() => stop());

  test('the count of records follows the live ones', async () => {
    const { key } = await world.served('timed');
    const count = async () => (await cluster.get('sharedcontext', 'timed', '-n', ns)).status.records;
    await world.database`
      insert into slateplane.records (class_key, id, archives, created_at)
      select ${key}, id, false, now() from unnest(array['a', 'b', 'c']) as id`;
    await eventually(async () => expect(await count()).toBe(3));
    await world.database`update slateplane.records set expires_at = now() where id = 'a'`;
    await eventually(async () => expect(await count()).toBe(2));
  });

  test('the full pass repairs what nothing announced', async () => {
    const before = await world.served('timed');
    await world.database`update slateplane.classes set uid = 'not-the-owner' where name = 'timed'`;
    await eventually(async () => expect(await world.served('timed')).toEqual(before));
  });
});
