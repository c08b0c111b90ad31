// The test cluster has no metrics API of its own, so these figures come from its kubelets.
import { expect } from 'vitest';
import { core, pod, podSpec, untilStopped, workload } from './support/manifests.ts';
import { dev, newNamespace, rival, soon, test } from './support/world.ts';

const resources = { requests: { cpu: '10m', memory: '8Mi' }, limits: { cpu: '50m', memory: '64Mi' } };

function autoscaler(name: string, resource: string, target: object) {
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name };
  const metrics = [{ type: 'Resource', resource: { name: resource, target } }];
  const spec = { scaleTargetRef, maxReplicas: 2, metrics };
  return { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', metadata: { name }, spec };
}

test('an autoscaler adds real pods under load, on CPU and on memory, and none to an idle workload', async (context) => {
  const ns = await newNamespace(context);
  const loads = {
    busy: '{ while :; do :; done & }',
    // A pipe that nobody reads keeps tail waiting, with all of it in memory.
    hungry: '{ head -c 20m /dev/zero | tail -c 20m | sleep 9999 & }',
    idle: 'true',
  };
  await ns.apply(
    ...Object.entries(loads).map(([name, load]) =>
      workload('Deployment', name, podSpec({ command: untilStopped(load), resources })),
    ),
    autoscaler('busy', 'cpu', { type: 'Utilization', averageUtilization: 150 }),
    autoscaler('hungry', 'memory', { type: 'AverageValue', averageValue: '12Mi' }),
    autoscaler('idle', 'memory', { type: 'AverageValue', averageValue: '12Mi' }),
  );
  await ns.wait('jsonpath={.status.readyReplicas}=2', 'deployment/busy', 'deployment/hungry');
  await ns.wait('condition=ScalingActive', 'hpa/idle');
  expect((await ns.get('hpa/idle')).status).toMatchObject({ currentReplicas: 1, desiredReplicas: 1 });
  const onHost = await ns.onHost(
    'get',
    'pods',
    '-o=name',
    '--field-selector=status.phase=Running',
    '-l',
    `tenantplane.io/virtual-namespace=${ns.name}`,
  );
  expect(onHost.split('\n')).toHaveLength(5);
});

test("kubectl top shows a tenant its own pods and no one else's, as its RBAC allows", async (context) => {
  const ours = await newNamespace(context);
  const theirs = await newNamespace(context, rival, ours.name);
  await ours.apply(pod('ours', { resources }), core('ServiceAccount', 'viewer'));
  await theirs.apply(pod('theirs', { resources }));
  await ours.kubectl('create', 'rolebinding', 'viewer', '--clusterrole=view', `--serviceaccount=${ours.name}:viewer`);

  const top = (ns, ...args) => ns.kubectl('top', 'pods', '--no-headers', ...args);
  await soon(async () => expect(await top(ours, '--containers')).toMatch(/^ours +main +\d+m +\d+Mi$/));
  await soon(async () => expect(await top(theirs)).toMatch(/^theirs +\d+m +\d+Mi$/));
  const everywhere = await top(ours, '--all-namespaces');
  expect(everywhere).toContain('coredns');
  expect(everywhere).not.toMatch(/theirs|-x-|etcd/);
  await expect(top(ours, 'theirs')).rejects.toThrow('not found');
  expect(await dev.kubectl('top', 'nodes', '--no-headers')).toMatch(/^rig-node-\d +\d+m +\d+%/m);

  const asAccount = (name) => `--as=system:serviceaccount:${ours.name}:${name}`;
  expect(await top(ours, asAccount('viewer'), '-l', 'app=ours')).toMatch(/^ours /);
  await expect(top(ours, asAccount('default'))).rejects.toThrow('forbidden');
  await expect(top(ours, asAccount('viewer'), '--all-namespaces')).rejects.toThrow('forbidden');
});
