// Syncs one tenant in a process of its own, so that a test can kill it.
import { loadConnection } from '../../../../controller/kube/connection.ts';
import { createEventRecorder } from '../../../../controller/kube/events.ts';
import { createKubeClient } from '../../../../controller/kube/kube-client.ts';
import { createMemoryBudget } from '../../../../controller/kube/memory-budget.ts';
import { createTenantSync } from '../../../../controller/sync/tenant-sync.ts';
import { createLogger } from '../../../../shared/log.ts';
import { extensionsFor, syncedTenant } from './synced-tenant.ts';

const { kubeconfigs, identity, namespace, settings } = JSON.parse(process.argv[2] ?? '');
const host = createKubeClient(await loadConnection(kubeconfigs.host));
const api = createKubeClient(await loadConnection(kubeconfigs.tenant));
const log = createLogger({ level: 'error' });
const context = { signal: new AbortController().signal, host, log, recordEvent: createEventRecorder(host, log) };
const sync = createTenantSync(
  context,
  { tenant: identity, budget: createMemoryBudget(), onChange() {} },
  extensionsFor(namespace),
);
const tellCpu = () => process.send?.((process.cpuUsage().user + process.cpuUsage().system) / 1e6);
process.on('message', tellCpu);
tellCpu();
sync.run(syncedTenant(identity, api, settings));
process.on('disconnect', () => process.exit());
