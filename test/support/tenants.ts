import { readFileSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { controlPlaneNamespace, kubeconfigSecretName } from '../../controller/model/names.ts';
import type { Cluster } from './cluster/cluster.ts';
import { kubectlFor } from './cluster/kubectl.ts';
import { projectRoot } from './cluster/tools.ts';
import { eventually } from './eventually.ts';

const EXAMPLE = join(projectRoot, 'infra/examples/tenant.yaml');

export interface TenantOptions {
  /** Also the name of its own IsolationProfile and SyncPolicy, so that tests can edit those freely. */
  namespace: string;
  name?: string;
  /** Each replaces top-level keys of the example's spec. */
  spec?: object;
  profile?: object;
  policy?: object;
  /** Another release's infra/examples/tenant.yaml. */
  example?: string;
}

/** For a `spec`: the stand-in for k3s, on what stands in for sqlite. */
export const ON_K3S = { kubernetesVersion: 'v1.33', controlPlane: { distribution: 'k3s' } };

/** Tests that fill a quota need no more. */
const SMALL_QUOTA = { cpu: '4', memory: '4Gi' };

/** The four objects of infra/examples/tenant.yaml, renamed. */
export function tenantManifests(options: TenantOptions) {
  const { namespace, name = 'dev', spec, profile, policy, example = EXAMPLE } = options;
  const own = { name: namespace };
  const changes = {
    Namespace: { metadata: own },
    IsolationProfile: { metadata: own, spec: profile },
    SyncPolicy: { metadata: own, spec: policy },
    TenantCluster: {
      metadata: { name, namespace },
      spec: { isolationProfileRef: own, syncPolicyRef: own, resources: SMALL_QUOTA, ...spec },
    },
  };
  return parseAllDocuments(readFileSync(example, 'utf8')).map((document) => {
    const object = document.toJS();
    const change = changes[object.kind];
    return { ...object, metadata: change.metadata, spec: object.spec && { ...object.spec, ...change.spec } };
  });
}

export function conditionOf(object, type: string) {
  return object.status?.conditions?.find((condition) => condition.type === type);
}

/** Makes a tenant on an installed cluster, and waits until it is Ready. */
export async function createTenant(cluster: Cluster, options: TenantOptions) {
  await cluster.apply(tenantManifests(options));
  return openTenant(cluster, options);
}

/** Waits until a tenant is Ready. `kubectl`, `apply` and `get` then go to the tenant's own API. */
export async function openTenant(cluster: Cluster, { namespace, name = 'dev' }: TenantOptions) {
  const object = () => cluster.get('tenantcluster', name, '-n', namespace);
  async function awaitReady(timeout = 300_000) {
    const isReady = async () => {
      const tenant = await object();
      const ready = conditionOf(tenant, 'Ready');
      if (ready?.status === 'True' && ready.observedGeneration === tenant.metadata.generation) return tenant;
      throw new Error(`Tenant ${namespace}/${name} is not Ready: ${ready?.reason}: ${ready?.message}`);
    };
    return eventually(isReady, { timeout, interval: 1000 });
  }
  await awaitReady();

  const secret = await cluster.get('secret', kubeconfigSecretName(name), '-n', namespace);
  const config = parse(Buffer.from(secret.data.kubeconfig, 'base64').toString());
  const { hostname } = new URL(config.clusters[0].cluster.server);
  const relay = await cluster.forward(hostname, 443);
  const server = `https://${relay.address}`;
  Object.assign(config.clusters[0].cluster, { server, 'tls-server-name': hostname });
  const kubeconfig = join(await mkdtemp(join(cluster.dir, 'cluster/tenant-')), 'kubeconfig');
  await writeFile(kubeconfig, stringify(config));

  return {
    name,
    namespace,
    controlPlaneNamespace: controlPlaneNamespace({ name, namespace }),
    /** It works outside the node, while this process lives. */
    kubeconfig,
    server,
    ...kubectlFor(kubeconfig),
    /** The TenantCluster as it is now. */
    object,
    awaitReady,
    /** Deletes the TenantCluster, which frees its share of the machine. */
    async remove({ wait = false } = {}) {
      relay.close();
      await cluster.kubectl('delete', 'tenantcluster', name, '-n', namespace, '--ignore-not-found', `--wait=${wait}`);
    },
  };
}

export type Tenant = Awaited<ReturnType<typeof openTenant>>;
