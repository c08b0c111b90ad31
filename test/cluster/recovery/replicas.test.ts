import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { COMPONENT_LABEL, TENANT_NAMESPACE_LABEL } from '../../../controller/model/names.ts';
import { pairOf } from '../../../controller/tenants/pki/pki.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { host, isRealK3s, PATIENTLY } from '../tenant-pods/host.ts';
import { core } from '../workloads/support/manifests.ts';

describe.skipIf(!host)('a tenant of three replicas on etcd', () => {
  let tenant: Tenant;
  const inPlane = (...args: string[]) => host.kubectl(...args, '-n', tenant.controlPlaneNamespace);
  /** On a busy machine etcd may change its leader at any time, which fails the writes that are under way. */
  const create = (name: string) =>
    eventually(() => tenant.apply(core('ConfigMap', name), '--server-side', '--validate=false'), PATIENTLY);

  beforeAll(async () => {
    // Workloads would only add a DNS pod to the machine's load.
    const policy = { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', direction: 'toHost' }] };
    const controlPlane = { distribution: 'kubernetes', replicas: 3, datastore: { type: 'etcd' } };
    tenant = await createTenant(host, { namespace: 'replicas', spec: { controlPlane }, policy });
  });
  afterAll(async () => {
    await host.kubectl('delete', 'namespace', 'replicas', '--wait=false');
  });

  // The Docker suite has one node.
  test.skipIf(isRealK3s)('takes writes while a node is drained', async () => {
    // Volumes are tied to their nodes here, so only a node with one member can be emptied.
    const nodes = (await inPlane('get', 'pods', '-l', `${COMPONENT_LABEL}=etcd`, '-o=jsonpath={..nodeName}')).split(
      ' ',
    );
    const node = nodes.find((name) => nodes.filter((other) => other === name).length === 1);
    const ours = `--pod-selector=${TENANT_NAMESPACE_LABEL}=${tenant.namespace}`;
    try {
      await host.kubectl('drain', node, ours, '--timeout=500s');
      expect(await inPlane('get', 'pods', `--field-selector=spec.nodeName=${node}`, '-o=name')).toBe('');
      await eventually(async () => {
        const ready = conditionOf(await tenant.object(), 'Ready');
        expect(ready).toMatchObject({ status: 'False', message: expect.stringMatching(/API (still )?answers/) });
      }, PATIENTLY);
      await create('drained');
    } finally {
      await host.kubectl('uncordon', node);
    }
    await tenant.awaitReady();
    await eventually(() => host.get('configmap', 'drained-x-default-x-dev', '-n', tenant.namespace), PATIENTLY);
  });

  test('replaces an etcd member that lost its volume, and restarts no other', async () => {
    const uids = (...pods: string[]) => inPlane('get', 'pods', ...pods, '-o=jsonpath={.items[*].metadata.uid}');
    const others = await uids('etcd-0', 'etcd-2');
    await create('before-the-loss');
    await inPlane('delete', 'pvc/data-etcd-1', 'pod/etcd-1', '--wait=false');
    await eventually(async () => {
      expect(await host.kubectl('events', '-n', tenant.namespace)).toContain('EtcdMemberReplaced');
      const { spec } = JSON.parse(await inPlane('get', 'statefulset/etcd', '-o=json'));
      expect(spec.updateStrategy.type).toBe('RollingUpdate');
    }, PATIENTLY);
    await eventually(() => inPlane('rollout', 'status', 'statefulset/etcd', '--timeout=60s'), PATIENTLY);
    await tenant.awaitReady();
    expect(await uids('etcd-0', 'etcd-2')).toBe(others);

    // Without another member, the quorum needs the new one.
    const hold = (finalizers: string[]) =>
      inPlane('patch', 'pod/etcd-0', '--type=merge', '-p', JSON.stringify({ metadata: { finalizers } }));
    await hold(['slateplane.test/hold']);
    onTestFinished(() => hold([]));
    await inPlane('delete', 'pod/etcd-0', '--wait=false');
    await eventually(async () => {
      expect(await inPlane('get', 'pod/etcd-0', '-o=jsonpath={.status.phase}')).not.toBe('Running');
    }, PATIENTLY);
    await eventually(
      () => tenant.kubectl('label', '--overwrite', 'configmap/before-the-loss', 'seen=after'),
      PATIENTLY,
    );
  });

  // NetworkPolicies let only etcd's own node get as far as the handshake, and the test cannot enter k3s's.
  test.skipIf(isRealK3s)("its etcd answers only a client with a certificate of etcd's own CA", async () => {
    const { data } = JSON.parse(await inPlane('get', 'secret/certificates', '-o=json'));
    const servername = `etcd-1.etcd.${tenant.controlPlaneNamespace}.svc`;
    const node = await inPlane('get', 'pod/etcd-1', '-o=jsonpath={.spec.nodeName}');
    const relay = await host.forward(`${servername}.cluster.local`, 2379, node);
    async function askAs(client: object) {
      const socket = connect({
        port: relay.port,
        host: '127.0.0.1',
        servername,
        ca: pairOf(data, 'etcd-server-ca').cert,
        ...client,
      });
      socket.write('GET /version HTTP/1.0\r\n\r\n');
      return String(await once(socket, 'data').finally(() => socket.destroy()));
    }
    await eventually(async () => expect(await askAs(pairOf(data, 'etcd-client'))).toContain('200 OK'), PATIENTLY);
    await expect(askAs({})).rejects.toThrow(/alert|ECONNRESET/);
    await expect(askAs(pairOf(data, 'controller'))).rejects.toThrow(/alert|ECONNRESET/);
    relay.close();
  });
});
