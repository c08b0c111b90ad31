import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { SECRETS } from '../../../controller/kube/objects/resources.ts';
import { createTenant, openTenant, type Tenant } from '../../support/tenants.ts';
import { host } from '../tenant-pods/host.ts';
import { awaitRotation, endOverlap, isAccepted, tenantCommand, whileAsking } from '../tenant-pods/security.ts';

const namespace = 'rotation';
const metadata = { name: 'counter', namespace: 'default' };
/**
 * A write that is under way as an etcd member stops may fail, and on a machine that stalls a Service may be late to drop
 * a server. No failure of any other kind is allowed, such as a refused certificate or a Secret that cannot be read.
 */
const STALL =
  /etcdserver: |rpc error|ECONNRE|EPIPE|socket (hang up|disconnected)|NGHTTP2|without an answer|cut off|shutting down|time(d )?out|deadline|too many requests/i;

describe.skipIf(!host)('a tenant of three replicas', () => {
  let tenant: Tenant;
  beforeAll(async () => {
    // Workloads would only add a DNS pod to the machine's load.
    const policy = { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', direction: 'toHost' }] };
    const controlPlane = { distribution: 'kubernetes', replicas: 3, datastore: { type: 'etcd' } };
    tenant = await createTenant(host, { namespace, spec: { controlPlane }, policy });
  });
  afterAll(() => host.kubectl('delete', 'namespace', namespace, '--wait=false'));

  /** Writes a Secret and reads it back, each on a new connection and with no retry, so that they meet all servers. */
  async function failuresDuring({ kubeconfig }: Tenant, token: string, work: () => Promise<unknown>) {
    const admin = await loadConnection(kubeconfig);
    const { ca, servername } = await admin.credentials();
    const credentials = async () => ({ ca, servername, headers: { authorization: `Bearer ${token}` } });
    let count = 0;
    const { failures } = await whileAsking(async () => {
      const [writer, reader] = [admin, { ...admin, credentials }].map((connection) => createKubeClient(connection));
      const data = { count: btoa(String(count++)) };
      try {
        await writer.apply(SECRETS, { metadata, data });
        expect((await reader.get(SECRETS, metadata)).data).toEqual(data);
      } finally {
        for (const client of [writer, reader]) client.close();
      }
    }, work);
    // One for each stop of a member, of which there are six before the overlap.
    expect(failures.length, failures.join('\n')).toBeLessThanOrEqual(6);
    return failures.filter((failure) => !STALL.test(failure));
  }

  test('serves through a rotation, and then refuses the old kubeconfig and the old token', async () => {
    await tenant.kubectl('create', 'serviceaccount', 'reader');
    await tenant.kubectl('create', 'role', 'reader', '--verb=get', '--resource=secrets');
    await tenant.kubectl('create', 'rolebinding', 'reader', '--role=reader', '--serviceaccount=default:reader');
    const oldToken = await tenant.kubectl('create', 'token', 'reader');
    const rotate = () => tenantCommand(host, tenant, ['rotate', 'dev']);
    expect(await failuresDuring(tenant, oldToken, rotate)).toEqual([]);

    const renewed = await openTenant(host, { namespace });
    const newToken = await renewed.kubectl('create', 'token', 'reader');
    const retire = () => endOverlap(host, tenant).then(() => awaitRotation(host, tenant));
    expect(await failuresDuring(renewed, newToken, retire)).toEqual([]);

    await expect(tenant.get('secret/counter')).rejects.toThrow(/logged in|credentials/);
    expect([await isAccepted(renewed, oldToken), await isAccepted(renewed, newToken)]).toEqual([false, true]);
  });
});
