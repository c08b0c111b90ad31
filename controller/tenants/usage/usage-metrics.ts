import { Counter, Gauge } from 'prom-client';
import { messageOf } from '../../../shared/message-of.ts';
import { registry } from '../../../shared/metrics.ts';
import { pause } from '../../kube/loops/abort.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import type { TenantCluster } from '../../model/crds.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import { NO_REQUESTS, type Requests, readRequests, secondsAwake } from './usage.ts';

/** The pods are listed when the metrics are read, and not kept: most controllers would hold them for nobody. */
const REMEMBER_MS = 60_000;
/** A scrape does not wait longer for that list, and gets the last one. */
const PATIENCE_MS = 3000;

interface Source {
  tenants(): TenantCluster[];
  requests(): Promise<Map<string, Requests> | undefined>;
}
let source: Source | undefined;

/** Prometheus gives every series of a pod a `namespace` of its own. */
const byTenant = { labelNames: ['tenant_namespace', 'tenant'], registers: [registry] };

new Counter({
  name: 'slateplane_tenant_awake_seconds_total',
  help: 'How long a tenant has existed and not slept, on the leader.',
  ...byTenant,
  collect() {
    this.reset();
    for (const tenant of source?.tenants() ?? [])
      this.labels(tenant.metadata.namespace, tenant.metadata.name).inc(secondsAwake(tenant, Date.now()));
  },
});

for (const [resource, name] of [
  ['cpu', 'slateplane_tenant_requested_cpu_cores'],
  ['memory', 'slateplane_tenant_requested_memory_bytes'],
  ['storage', 'slateplane_tenant_requested_storage_bytes'],
] as const) {
  new Gauge({
    name,
    help: `The ${resource} that a tenant's workloads and control plane request, on the leader.`,
    ...byTenant,
    async collect() {
      const requests = await source?.requests();
      this.reset();
      if (!requests) return;
      for (const { metadata } of source?.tenants() ?? [])
        this.labels(metadata.namespace, metadata.name).set((requests.get(keyOf(metadata)) ?? NO_REQUESTS)[resource]);
    },
  });
}

/** Until the term ends. */
export function serveUsageMetrics({ host, signal, log }: ControllerContext, tenants: Source['tenants']): void {
  let last: Map<string, Requests> | undefined;
  let reading: { at: number; done: Promise<unknown> } | undefined;

  async function read(): Promise<void> {
    last = await readRequests(host).catch((error) => {
      log.warn("The tenants' requests could not be read", { error: messageOf(error) });
      return undefined;
    });
  }
  const own: Source = {
    tenants,
    async requests() {
      if (!reading || performance.now() - reading.at > REMEMBER_MS)
        reading = { at: performance.now(), done: Promise.race([read(), pause(PATIENCE_MS, signal)]) };
      await reading.done;
      return last;
    },
  };
  source = own;
  signal.addEventListener('abort', () => {
    if (source === own) source = undefined;
  });
}
