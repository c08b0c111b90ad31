import { once } from 'node:events';
import type { Command } from 'commander';
import { stopSignal } from '../stop-signal.ts';

export function addNetworkProbeCommand(program: Command): void {
  program
    .command('network-probe')
    .description('Answer the connections by which the controller measures NetworkEnforced')
    .action(async () => {
      const stopped = once(stopSignal(), 'abort');
      const { PROBE_PORTS, serveProbe } = await import('../../controller/tenants/boundary/network-probe.ts');
      // The pod's readiness is that of the denied port, so that one opens last.
      const servers = [await serveProbe(PROBE_PORTS.allowed), await serveProbe(PROBE_PORTS.denied)];
      await stopped;
      for (const server of servers) server.close();
    });
}
