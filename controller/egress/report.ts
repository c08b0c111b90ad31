// What the proxy tells of each connection: in metrics, in its log, and as an Event on the pod.
import { Counter, Gauge } from 'prom-client';
import type { Logger } from '../../shared/log.ts';
import { registry } from '../../shared/metrics.ts';
import type { RecordEvent } from '../kube/client/events.ts';
import { recentlyUsed } from '../kube/loops/memory-budget.ts';
import { entryFor } from './hosts.ts';
import type { ProxyOptions } from './proxy.ts';

/** Each new name is a new Event, so one pod could otherwise fill the host's datastore. */
const EVENTS_A_MINUTE = 30;
const REMEMBERED_TENANTS = 5000;

const connections = new Counter({
  name: 'slateplane_egress_connections_total',
  help: 'Connections that have ended, by Allowed or the reason of their refusal.',
  labelNames: ['result'],
  registers: [registry],
});
const bytes = new Counter({
  name: 'slateplane_egress_bytes_total',
  help: 'Bytes that ended connections sent outside, and received from there.',
  labelNames: ['direction'],
  registers: [registry],
});

export function createReporter(recordEvent: RecordEvent, log: Logger): ProxyOptions['onEnd'] {
  const minutes = recentlyUsed<{ since: number; told: Set<string> }>(REMEMBERED_TENANTS);

  /** A repeat takes no room: the recorder only counts it. */
  function hasRoom(tenant: string, event: string): boolean {
    let minute = minutes.get(tenant);
    if (!minute || performance.now() - minute.since > 60_000) {
      minute = { since: performance.now(), told: new Set() };
      minutes.set(tenant, minute);
    }
    if (minute.told.size < EVENTS_A_MINUTE) minute.told.add(event);
    return minute.told.has(event);
  }

  return ({ source, caller, target, upstream }, refusal) => {
    const result = refusal?.reason ?? (upstream ? 'Allowed' : 'Abandoned');
    const [sent, received] = [upstream?.bytesWritten ?? 0, upstream?.bytesRead ?? 0];
    connections.labels(result).inc();
    bytes.labels('sent').inc(sent);
    bytes.labels('received').inc(received);
    const who = { source, tenant: caller?.tenant, pod: caller?.pod.metadata.name };
    log.info('connection', { ...who, host: target && entryFor(target), result, sent, received });

    // A pod that has ended needs no word of why its connections were cut.
    if (!caller || !refusal || refusal.reason === 'UnknownCaller') return;
    if (!hasRoom(caller.tenant, `${caller.pod.metadata.uid} ${refusal.message}`)) return;
    const reason = refusal.reason === 'Unreachable' ? 'EgressFailed' : 'EgressRefused';
    void recordEvent(caller.pod, { type: 'Warning', reason, message: refusal.message });
  };
}

export function reportOpenConnections(count: () => Promise<number>): void {
  new Gauge({
    name: 'slateplane_egress_connections',
    help: 'Connections that are open.',
    registers: [registry],
    async collect() {
      this.set(await count());
    },
  });
}
