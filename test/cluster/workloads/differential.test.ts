// One application, in a plain namespace of the host and in a tenant. The manual's table must list every difference
// between the two, and no other.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { firstNode } from '../../support/cluster/cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { foundations, workloads } from './differential/application.ts';
import { type Facts, observe } from './differential/observe.ts';
import { podSpec, workload } from './support/manifests.ts';
import { host, inNamespace, newNamespace, soon } from './support/world.ts';

/** Of the host's version, and under a profile that refuses nothing of the application. */
const PLAIN = {
  namespace: 'team-plain',
  spec: { kubernetesVersion: 'v1.33' },
  profile: { level: 'baseline', controls: { allow: { serviceTypes: ['NodePort'] } } },
};
const INGRESS_CLASS = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'IngressClass',
  metadata: { name: 'edge' },
  spec: { controller: 'example.com/edge', parameters: { kind: 'Settings', name: 'edge' } },
};

/** The rows of the table. Their last column names facts, where `*` stands for any text. */
function listedLimits() {
  const page = readFileSync(join(projectRoot, 'docs/tenants/limits.md'), 'utf8');
  const [, table] = /^## Differences$(.*?)^## /ms.exec(page);
  const rows = [...table.matchAll(/^\|(.*?)\|.*\|(.*)\|$/gm)].slice(2);
  return rows.map(([, subject, facts]) => {
    const names = [...facts.matchAll(/`([^`]+)`/g)].map(([, name]) =>
      name.replace(/[.[\]]/g, '\\$&').replaceAll('*', '.*'),
    );
    return { subject: subject.trim(), pattern: new RegExp(`^(${names.join('|')})$`) };
  });
}

/** An object that only one side has is one difference, whatever is in it. */
function differences(onHost: Facts, inTenant: Facts) {
  const names = [...new Set([...onHost.keys(), ...inTenant.keys()])].sort();
  const isOnBoth = (name: string) => onHost.has(name) === inTenant.has(name);
  return names
    .filter((name) => onHost.get(name) !== inTenant.get(name) && (!name.includes(' ') || isOnBoth(name.split(' ')[0])))
    .map((name) => ({ name, host: onHost.get(name), tenant: inTenant.get(name) }));
}

describe.skipIf(!host)('a tenant', () => {
  let tenant: Tenant;
  beforeAll(async () => {
    await host.apply(INGRESS_CLASS);
    tenant = await createTenant(host, PLAIN);
  });
  afterAll(async () => {
    await host.kubectl('delete', 'ingressclass', INGRESS_CLASS.metadata.name);
    if (!process.env.RIG_DIR) await tenant?.remove();
  });

  test('differs from a namespace of the host in what the manual lists, and in nothing else', async (context) => {
    await soon(() => tenant.get('ingressclass/edge'));
    const inTenant = await newNamespace(context, tenant);
    const sides = [await newNamespace(context, host, inTenant.name), inTenant];
    for (const ns of sides) await ns.apply(...foundations(ns.name));
    for (const ns of sides) await ns.apply(...workloads(firstNode));
    for (const ns of sides) {
      await ns.wait('condition=Ready', 'pod/client');
      await Promise.all(['deployment/web', 'statefulset/db', 'daemonset/agent'].map(ns.rollout));
      await Promise.all([ns.wait('condition=Complete', 'job/migrate'), ns.wait('condition=Failed', 'job/fail')]);
    }

    const limits = listedLimits();
    async function compare() {
      const [onHost, seen] = await Promise.all(sides.map((ns) => observe(ns, firstNode)));
      // Two sides that fail alike would agree too.
      expect(onHost.size).toBeGreaterThan(3000);
      expect(Object.fromEntries(onHost)).toMatchObject({
        'http web': 'web',
        'http node port': 'web',
        'dns db': expect.stringContaining('<Pod/db-0>'),
        'dns PTR web': expect.stringContaining('name = web.'),
        'env WEB_SERVICE_HOST': '<Service/web>',
        'file token': expect.stringContaining('system:serviceaccount'),
        'kubectl exec past a NetworkPolicy': 'closed',
        'PersistentVolumeClaim/data-db-0 column CAPACITY': '1Gi',
        'Pod/no-image event ErrImageNeverPull': expect.any(String),
      });
      const found = differences(onHost, seen);
      expect({
        unlisted: found.filter(({ name }) => !limits.some(({ pattern }) => pattern.test(name))),
        listedButAlike: limits
          .filter(({ pattern }) => !found.some(({ name }) => pattern.test(name)))
          .map(({ subject }) => subject),
      }).toEqual({ unlisted: [], listedButAlike: [] });
    }
    await eventually(compare, { timeout: 180_000, interval: 2000 });
  });

  test('keeps its DNS when its quota is full, and finishes deleting a DNS pod that has lost its label', async (context) => {
    const [system, ns] = [inNamespace(tenant, 'kube-system'), await newNamespace(context, tenant)];
    // Pods that no node takes fill the quota and cost nothing.
    const filler = (name, cpu) =>
      workload(
        'Deployment',
        name,
        podSpec({ resources: { limits: { cpu, memory: '16Mi' } } }, { nodeSelector: { pool: 'absent' } }),
        { replicas: 6 },
      );
    await ns.apply(filler('large', '800m'));
    await soon(async () => expect(await ns.kubectl('get', 'pods')).toContain('Refused'));
    await ns.apply(filler('small', '200m'));
    await soon(async () => expect(await ns.kubectl('get', 'pods', '-l', 'app=small')).toContain('Refused'));

    const { name } = (await system.get('pods')).items[0].metadata;
    await system.kubectl('label', 'pod', name, 'k8s-app-');
    await soon(() => system.wait('condition=Ready', 'pods', '-l', 'k8s-app=kube-dns'));
    await system.kubectl('delete', 'pod', name, '--timeout=240s');
    await soon(async () => expect(conditionOf(await tenant.object(), 'DNSAvailable').status).toBe('True'));
  });
});
