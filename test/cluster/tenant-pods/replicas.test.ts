import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { pairOf } from '../../../controller/tenants/pki/pki.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { host, isRealK3s, PATIENTLY } from './host.ts';

describe.skipIf(!host)('a tenant of three replicas on etcd', () => {
  let tenant: Tenant;
  const inPlane = (...args: string[]) => host.kubectl(...args, '-n', tenant.controlPlaneNamespace);
  const setFinalizers = (pod: string, finalizers: string[]) =>
    inPlane('patch', 'pod', pod, '--type=merge', '-p', JSON.stringify({ metadata: { finalizers } }));

  beforeAll(async () => {
    // Workloads would only add a DNS pod to the machine's load.
    const policy = { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', direction: 'toHost' }] };
    const controlPlane = { replicas: 3, datastore: { type: 'etcd' } };
    tenant = await createTenant(host, { namespace: 'replicas', spec: { controlPlane }, policy });
  });
  afterAll(async () => {
    await host.kubectl('delete', 'namespace', 'replicas', '--wait=false');
  });

  test.each(['k3s-0', 'etcd-1'])('keeps serving while %s is gone', async (pod) => {
    // The finalizer keeps a replacement away, so that what is served is served without the pod.
    await setFinalizers(pod, ['slateplane.test/hold']);
    try {
      await inPlane('delete', 'pod', pod, '--wait=false');
      const phase = () => inPlane('get', 'pod', pod, '-o=jsonpath={.status.phase}');
      await eventually(async () => expect(await phase()).not.toBe('Running'), PATIENTLY);
      const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `without-${pod}` } };
      await eventually(() => tenant.apply(object, '--server-side', '--validate=false'), PATIENTLY);
      await eventually(
        () => host.get('configmap', `without-${pod}-x-default-x-dev`, '-n', tenant.namespace),
        PATIENTLY,
      );
      await eventually(async () => {
        const ready = conditionOf(await tenant.object(), 'Ready');
        expect(ready.message).toMatch(new RegExp(`2 of 3 ${pod.split('-')[0]} pods are up.*The API answers`));
      }, PATIENTLY);
    } finally {
      await setFinalizers(pod, []);
    }
    await tenant.awaitReady();
    expect(await tenant.kubectl('get', 'configmaps', '-o=name')).toContain(`without-${pod}`);
  });

  // NetworkPolicies let only etcd's own node get as far as the handshake, and the test cannot enter k3s's.
  test.skipIf(isRealK3s)("its etcd answers only a client with a certificate of etcd's own CA", async () => {
    const { data } = JSON.parse(await inPlane('get', 'secret/certificates', '-o=json'));
    const servername = `etcd-0.etcd.${tenant.controlPlaneNamespace}.svc`;
    const node = await inPlane('get', 'pod/etcd-0', '-o=jsonpath={.spec.nodeName}');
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
    expect(await askAs(pairOf(data, 'etcd-client'))).toContain('200 OK');
    await expect(askAs({})).rejects.toThrow(/alert|ECONNRESET/);
    await expect(askAs(pairOf(data, 'controller'))).rejects.toThrow(/alert|ECONNRESET/);
    relay.close();
  });
});
