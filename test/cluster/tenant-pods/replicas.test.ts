import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { directConnection, loadConnection } from '../../../controller/kube/connection.ts';
import { createKubeClient } from '../../../controller/kube/kube-client.ts';
import { CONFIG_MAPS } from '../../../controller/kube/resources.ts';
import { COMPONENT_LABEL, TENANT_NAMESPACE_LABEL } from '../../../controller/model/names.ts';
import { pairOf } from '../../../controller/tenants/pki/pki.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { host, isRealK3s, PATIENTLY } from './host.ts';

describe.skipIf(!host)('a tenant of three replicas on etcd', () => {
  let tenant: Tenant;
  const inPlane = (...args: string[]) => host.kubectl(...args, '-n', tenant.controlPlaneNamespace);

  /** Writes, each on a new connection and with no retry, for as long as `work` lasts. Gives the failures. */
  async function failuresDuring(name: string, work: () => Promise<unknown>) {
    const connection = await loadConnection(tenant.kubeconfig);
    const metadata = { name, namespace: 'default' };
    const failures: string[] = [];
    let isWorking = true;
    const working = work().finally(() => {
      isWorking = false;
    });
    working.catch(() => {});
    for (let count = 0; isWorking; count++) {
      const api = createKubeClient(connection);
      await api
        .apply(CONFIG_MAPS, { metadata, data: { count: String(count) } })
        .catch((error) => failures.push(`${new Date().toISOString()} ${error.message}`))
        .finally(api.close);
      await delay(250);
    }
    await working;
    return failures;
  }

  /** From etcd-1's own node, the only place that its NetworkPolicy lets a test in from. */
  async function askEtcd(action: string, body: object, certificate = 'etcd-client') {
    const { data } = JSON.parse(await inPlane('get', 'secret/certificates', '-o=json'));
    const { spec, status } = JSON.parse(await inPlane('get', 'pod/etcd-1', '-o=json'));
    const relay = await host.forward(status.podIP, 2379, spec.nodeName);
    const servername = `etcd-1.etcd.${tenant.controlPlaneNamespace}.svc`;
    const tls = { servername, ca: pairOf(data, 'etcd-server-ca').cert, ...pairOf(data, certificate) };
    const etcd = createKubeClient(directConnection({ server: `https://${relay.address}`, ...tls }));
    return etcd.json({ method: 'POST', path: `/v3/cluster/member/${action}`, body }).finally(() => {
      etcd.close();
      relay.close();
    });
  }

  /** The Event comes first, and the usual update strategy once the member has joined. */
  async function awaitReplacement(pod: string) {
    await eventually(async () => {
      expect(await host.kubectl('events', '-n', tenant.namespace)).toContain(`etcd member ${pod} had lost its data`);
      expect(await inPlane('get', 'statefulset/etcd', '-o=jsonpath={.spec.updateStrategy.type}')).toBe('RollingUpdate');
    }, PATIENTLY);
    await inPlane('rollout', 'status', 'statefulset/etcd', '--timeout=300s');
    await tenant.awaitReady();
  }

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
  test.skipIf(isRealK3s)('answers throughout a drain', async () => {
    // Volumes are tied to their nodes here, so only a node with one member can be emptied.
    const nodes = (await inPlane('get', 'pods', '-l', `${COMPONENT_LABEL}=etcd`, '-o=jsonpath={..nodeName}')).split(
      ' ',
    );
    const node = nodes.find((name) => nodes.filter((other) => other === name).length === 1);
    const ours = `--pod-selector=${TENANT_NAMESPACE_LABEL}=${tenant.namespace}`;
    const failures = await failuresDuring('drained', async () => {
      try {
        await host.kubectl('drain', node, ours, '--timeout=500s');
        expect(await inPlane('get', 'pods', `--field-selector=spec.nodeName=${node}`, '-o=name')).toBe('');
        await eventually(async () => {
          const ready = conditionOf(await tenant.object(), 'Ready');
          expect(ready).toMatchObject({ status: 'False', message: expect.stringMatching(/API (still )?answers/) });
        }, PATIENTLY);
      } finally {
        await host.kubectl('uncordon', node);
      }
      await tenant.awaitReady();
    });
    expect(failures).toEqual([]);
    await eventually(() => host.get('configmap', 'drained-x-default-x-dev', '-n', tenant.namespace), PATIENTLY);
  });

  test('replaces an etcd member that lost its volume, and restarts no other', async () => {
    const uids = (...pods: string[]) => inPlane('get', 'pods', ...pods, '-o=jsonpath={.items[*].metadata.uid}');
    const others = await uids('etcd-0', 'etcd-2');
    await tenant.kubectl('create', 'configmap', 'before-the-loss');
    await inPlane('delete', 'pvc/data-etcd-1', 'pod/etcd-1', '--wait=false');
    await awaitReplacement('etcd-1');
    expect(await uids('etcd-0', 'etcd-2')).toBe(others);
  });

  test.skipIf(isRealK3s)('replaces a member that the others have disowned, with its volume', async () => {
    const volume = () => inPlane('get', 'pvc/data-etcd-0', '-o=jsonpath={.spec.volumeName}');
    const before = await volume();
    await eventually(async () => {
      const { members } = await askEtcd('list', {});
      await askEtcd('remove', { ID: members.find(({ name }) => name === 'etcd-0').ID });
    }, PATIENTLY);
    // The quorum now needs the member that was replaced before.
    await eventually(
      () => tenant.kubectl('label', '--overwrite', 'configmap/before-the-loss', 'seen=after'),
      PATIENTLY,
    );
    await awaitReplacement('etcd-0');
    expect(await volume()).not.toBe(before);
  });

  // The test cannot enter the Docker suite's node.
  test.skipIf(isRealK3s)("its etcd answers only a client with a certificate of etcd's own CA", async () => {
    expect(await askEtcd('list', {})).toHaveProperty('members');
    await expect(askEtcd('list', {}, 'none')).rejects.toThrow(/alert|ECONNRESET|EPIPE|hang up/);
    await expect(askEtcd('list', {}, 'controller')).rejects.toThrow(/alert|ECONNRESET|EPIPE|hang up/);
  });
});
