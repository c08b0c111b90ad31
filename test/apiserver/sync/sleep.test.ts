import { expect } from 'vitest';
import { PODS } from '../../../controller/kube/resources.ts';
import { resumePods, stopPods } from '../../../controller/sync/kinds/pod/sleep.ts';
import { eventually } from '../../support/eventually.ts';
import { createWorkloadWorld } from './support/workloads.ts';
import { test } from './support/world.ts';

test('pods outlive a sleep: one that has just finished does not run again, and one still stopping does', async (context) => {
  const world = await createWorkloadWorld(context);
  const { host, tenant, identity, namespace } = world;
  const names = ['finished', 'running', 'slow'];
  await world.run();
  for (const name of names) await world.createPod(name, { restartPolicy: 'Never' });
  for (const name of names) await world.startMirror(name);
  const uids = () => Promise.all(names.map(async (name) => (await tenant.get(name, PODS))?.metadata.uid));
  const before = await uids();
  const remove = (name: string) =>
    host.client.delete(
      PODS,
      { namespace: identity.namespace, name: world.hostNameOf(name) },
      { gracePeriodSeconds: 0 },
    );
  await world.stop();
  await host.patch('finished', { status: { phase: 'Succeeded' } }, PODS, 'status');

  expect(await stopPods(host.client, identity, async () => tenant.client)).toHaveLength(3);
  await remove('running');
  await host.patch('slow', { status: { phase: 'Failed' } }, PODS, 'status');
  expect(await stopPods(host.client, identity, async () => tenant.client)).toMatchObject([{ isStuck: false }]);
  // Other tests' pods are in this API server too.
  const api = { ...tenant.client, pages: (resource) => tenant.client.pages(resource, { namespace }) };
  for (const _again of [false, true]) await resumePods(host.client, identity, api);
  await world.run();

  await world.startMirror('running');
  await tenant.has('slow', { status: { phase: 'Pending' } }, PODS);
  await remove('slow');
  await eventually(async () => expect((await host.get('slow', PODS)).status.phase).toBe('Pending'));
  await world.startMirror('slow');
  await tenant.has('finished', { status: { phase: 'Succeeded' } }, PODS);
  expect([await uids(), await host.get('finished', PODS)]).toEqual([before, undefined]);

  // From here on it runs at most once again.
  await remove('running');
  await tenant.lacks('running', PODS);
});
