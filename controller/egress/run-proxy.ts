import { Resolver } from 'node:dns/promises';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { bind } from '../../shared/bind.ts';
import type { Logger } from '../../shared/log.ts';
import { serveMetrics } from '../../shared/metrics.ts';
import { loadConnection } from '../kube/client/connection.ts';
import { createEventRecorder } from '../kube/client/events.ts';
import { createKubeClient } from '../kube/client/kube-client.ts';
import { untilAborted } from '../kube/loops/abort.ts';
import { EGRESS_PROXY } from '../model/names.ts';
import { watchHost } from './host-view.ts';
import { createProxy } from './proxy.ts';
import { createReporter, reportOpenConnections } from './report.ts';

const CALLER_WAIT_MS = 20_000;
/** Within the grace period of the chart's pods. */
const LONGEST_DRAIN_MS = 30_000;

export interface EgressProxyOptions {
  kubeconfig?: string;
  host: string;
  port: number;
  metricsPort?: number;
  maxConnections: number;
  resolver?: string;
}

/** Runs until the signal aborts, and then until its tunnels have ended or had their time. */
export async function runEgressProxy(options: EgressProxyOptions, signal: AbortSignal, log: Logger): Promise<void> {
  const resolver = new Resolver({ timeout: 2000, tries: 3 });
  if (options.resolver) resolver.setServers([options.resolver]);
  const client = createKubeClient(await loadConnection(options.kubeconfig));
  const watching = new AbortController();
  const server = createProxy({
    view: watchHost(client, watching.signal, log),
    resolver,
    maxConnections: options.maxConnections,
    callerWaitMs: CALLER_WAIT_MS,
    // The sync relays to a tenant the Events of any source but the controller's.
    onEnd: createReporter(createEventRecorder(client, log, EGRESS_PROXY), log),
  });
  reportOpenConnections(() => promisify(server.getConnections).call(server));
  await bind(server, options.host, options.port);
  if (options.metricsPort) await serveMetrics(options.host, options.metricsPort);
  log.info('The egress proxy is listening', { port: (server.address() as AddressInfo).port });

  await untilAborted(signal);
  const drained = new Promise((resolve) => server.close(resolve));
  await Promise.race([drained, sleep(LONGEST_DRAIN_MS, undefined, { ref: false })]);
  watching.abort();
  client.close();
}
