import { describe, expect } from 'vitest';
import { SERVICES } from '../../../controller/kube/resources.ts';
import { corefile } from '../../../controller/sync/kinds/dns/dns-manifests.ts';
import { startDns } from './support/coredns.ts';
import { createWorld, test } from './support/world.ts';

const NETWORK = { apiIP: '10.96.0.2', dnsIP: '10.96.0.3' };

describe.concurrent("a tenant's DNS", () => {
  test.for(['cluster.local', 'corp.internal', 'eu.cluster.local'])(
    'finds the gateway on a host whose domain is %s',
    async (domain, context) => {
      const world = await createWorld(context);
      // The tenant has a namespace of the same name as the gateway's.
      const { namespace } = world;
      const { spec } = await world.tenant.create('own', { spec: { ports: [{ port: 80 }] } }, SERVICES);
      const dns = await startDns(
        context,
        world.clusters.tenant,
        corefile(world.identity, NETWORK, [namespace], domain),
        {
          [`gateway.${namespace}.svc.${domain}`]: '192.0.2.1',
          [`own.${namespace}.svc.${domain}`]: '192.0.2.2',
          [`db.other.svc.${domain}`]: '192.0.2.3',
          'example.com': '192.0.2.4',
        },
      );

      expect(await dns.resolve4(`gateway.${namespace}.svc.cluster.local`)).toEqual(['192.0.2.1']);
      expect(await dns.resolve4(`own.${namespace}.svc.cluster.local`)).toEqual([spec.clusterIP]);
      expect(await dns.resolve4('example.com')).toEqual(['192.0.2.4']);
      await expect(dns.resolve4('db.other.svc.cluster.local')).rejects.toThrow('ENOTFOUND');
    },
  );
});
