// A client of a tenant's API, and a probe of it.
import { isDeepStrictEqual } from 'node:util';
import { linkedAbortController } from '../../kube/abort.ts';
import { directConnection } from '../../kube/connection.ts';
import type { Credentials } from '../../kube/credentials.ts';
import type { KubeClient } from '../../kube/kube-client.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import type { ApiProbe } from './api-probe.ts';
import { startApiProbe } from './api-probe.ts';

export type ApiAddress = Credentials & { server: string };

export interface ApiConnection {
  api: KubeClient;
  /** Aborts when the connection is closed. */
  signal: AbortSignal;
  isTo(address: ApiAddress): boolean;
  /** `running` names the server processes that run now. With none nothing is probed, and a change forgets old answers. */
  probe(running: string[]): ApiProbe;
  close(): void;
}

const NO_SERVER: ApiProbe = { isKnown: () => true, problem: () => 'no server is running' };

/** `onChange` is called when the API starts or stops answering. */
export function openApiConnection(
  { connect, signal }: Pick<ControllerContext, 'connect' | 'signal'>,
  address: ApiAddress,
  onChange: () => void,
): ApiConnection {
  const stopper = linkedAbortController(signal);
  const api = connect(directConnection(address));
  stopper.signal.addEventListener('abort', () => api.close());
  let current: { running: string[]; probe: ApiProbe; stopper: AbortController } | undefined;

  return {
    api,
    signal: stopper.signal,
    isTo: (other) => isDeepStrictEqual(other, address),
    probe(running) {
      if (current?.running.some((process) => running.includes(process))) {
        current.running = running;
        return current.probe;
      }
      current?.stopper.abort();
      const probing = linkedAbortController(stopper.signal);
      const probe = running.length > 0 ? startApiProbe(api, probing.signal, onChange) : NO_SERVER;
      current = { running, probe, stopper: probing };
      return probe;
    },
    close: () => stopper.abort(),
  };
}
