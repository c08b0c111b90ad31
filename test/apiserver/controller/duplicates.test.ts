import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { SHARED_CONTEXTS } from '../../../controller/contexts/shared-context.ts';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { validateClass } from '../../../shared/classes/validate-class.ts';
import { applyFileClasses } from '../../../shared/store/classes/apply-file-classes.ts';
import { eventually } from '../../support/eventually.ts';
import type { Server } from './servers.ts';
import { cluster, createNamespace, noCluster, ready, sharedContext, unique, useWorld } from './world.ts';

const DUPLICATE = 'DuplicateClassName';
const nextSecond = () => delay(1010 - (Date.now() % 1000));

describe.skipIf(noCluster)('a name that several classes want', () => {
  const world = useWorld();
  let controller: Server;
  let [low, middle, high] = ['', '', ''];
  beforeAll(async () => {
    [low, middle, high] = await Promise.all(['a', 'b', 'c'].map(createNamespace));
    controller = await world.startController();
  });

  const remove = (namespace: string, name: string) =>
    cluster.kubectl('delete', 'sharedcontext', name, '-n', namespace, '--wait=false');
  async function whileDown<T>(work: () => Promise<T>, ...flags: string[]) {
    await controller.stop();
    const result = await work();
    controller = await world.startController(...flags);
    return result;
  }
  async function expectOwner(name: string, owner: string, ...refused: string[]) {
    await Promise.all([ready(owner, name), ...refused.map((ns) => ready(ns, name, DUPLICATE, `"${owner}"`))]);
    expect((await world.served(name))?.namespace).toBe(owner);
  }

  /** Creates objects of a new name within one second, far enough apart for the controller to act on each. */
  function tie(namespaces: string[], widestGapMs: number) {
    let attempts = 0;
    return eventually(async () => {
      // A busy machine may miss the second, and then tries again with narrower gaps.
      attempts += 1;
      const gapMs = widestGapMs / attempts ** 2;
      const client = createKubeClient(await loadConnection(cluster.kubeconfig));
      const name = unique('tie');
      const times = new Set();
      if (gapMs) await nextSecond();
      for (const namespace of namespaces) {
        times.add((await client.create(SHARED_CONTEXTS, sharedContext(namespace, name))).metadata.creationTimestamp);
        await delay(gapMs);
      }
      client.close();
      expect(times.size).toBe(1);
      return name;
    });
  }

  test('goes to the lowest namespace in a same-second tie, in every arrival order, seen live or after a restart', async () => {
    const all = [low, middle, high];
    const orders = all.flatMap((first) => {
      const rest = all.filter((other) => other !== first);
      return [
        [first, ...rest],
        [first, ...rest.toReversed()],
      ];
    });
    const live = await Promise.all(orders.map((order) => tie(order, 200)));
    for (const name of live) await expectOwner(name, low, middle, high);
    const unseen = await whileDown(() => Promise.all(orders.map((order) => tie(order, 0))));
    for (const name of [...unseen, ...live]) await expectOwner(name, low, middle, high);

    const { items } = await cluster.get('roles', '-A', '-l', 'kslate.dev/class-hash');
    const tied = items.filter(({ metadata }) => live.includes(metadata.annotations['kslate.dev/class']));
    expect(tied.map(({ metadata }) => metadata.namespace)).toEqual(live.map(() => low));
  });

  test('goes to the older object, even an invalid one, whatever its namespace', async () => {
    await cluster.apply([sharedContext(high, 'older'), sharedContext(high, 'broken', { feilds: {} })]);
    await nextSecond();
    await cluster.apply([sharedContext(low, 'older'), sharedContext(low, 'broken')]);
    await expectOwner('older', high, low);
    await ready(high, 'broken', 'InvalidSpec');
    await ready(low, 'broken', DUPLICATE, high);
    expect(await world.served('broken')).toBeUndefined();
  });

  test('promotes no one when its owner is deleted, across edits and restarts, and goes to a new object', async () => {
    const name = await tie([low, middle], 0);
    await expectOwner(name, low, middle);
    await remove(low, name);
    const { message } = await ready(middle, name, DUPLICATE, 'is gone');
    expect(message).not.toContain(low);

    await whileDown(async () => {
      await cluster.apply(sharedContext(middle, name, { idPattern: 'edited' }));
      const wipe = ['--subresource=status', '--type=merge', '-p', '{"status":null}'];
      await cluster.kubectl('patch', 'sharedcontext', name, '-n', middle, ...wipe);
    });
    await ready(middle, name, DUPLICATE, 'is gone');
    expect(await world.served(name)).toBeUndefined();

    await whileDown(() => world.database`delete from slateplane.refused_classes`);
    await cluster.apply(sharedContext(high, name));
    await expectOwner(name, high, middle);
  });

  test('promotes no one when the owner goes before the controller has had time to refuse the other', async () => {
    await cluster.apply(sharedContext(low, 'hasty'));
    await ready(low, 'hasty');
    controller.signal('SIGSTOP');
    await cluster.apply(sharedContext(high, 'hasty'));
    await remove(low, 'hasty');
    controller.signal('SIGCONT');
    await ready(high, 'hasty', DUPLICATE, 'is gone');
    expect(await world.served('hasty')).toBeUndefined();
  });

  test('stays with whichever of a file and the cluster holds it', async () => {
    const fromFile = (name: string) => validateClass(sharedContext(low, name)).contextClass;
    await applyFileClasses(world.database, [fromFile('filed')]);
    await cluster.apply([sharedContext(low, 'filed', { idPattern: 'x' }), sharedContext(low, 'applied')]);
    await ready(low, 'filed', DUPLICATE, 'from a file');
    expect(await world.served('filed')).toMatchObject({ source: 'file', spec: fromFile('filed') });
    await ready(low, 'applied');
    await expect(applyFileClasses(world.database, [fromFile('applied')])).rejects.toThrow(low);

    await applyFileClasses(world.database, [], { prune: true, accept: ['no-classes'] });
    await ready(low, 'filed', DUPLICATE, 'is gone');
    expect(await world.served('filed')).toBeUndefined();
  });

  test('is not contested under --watch-namespace, which leaves other namespaces and their classes alone', async () => {
    await cluster.apply(sharedContext(low, 'earlier'));
    await ready(low, 'earlier');
    await whileDown(
      () =>
        cluster.apply([sharedContext(low, 'scoped'), sharedContext(high, 'scoped'), sharedContext(high, 'earlier')]),
      `--watch-namespace=${high}`,
    );
    await expectOwner('scoped', high);
    await expectOwner('earlier', low, high);
    expect((await cluster.get('sharedcontext', 'scoped', '-n', low)).status).toBeUndefined();
  });
});
