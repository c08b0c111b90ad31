// Both ends of the measurement behind NetworkEnforced. The probe's pod answers on two ports, and a
// NetworkPolicy of the chart lets the controller reach one of them. Nothing else tells them apart.
import { connect, createServer, type Server } from 'node:net';
import { bind } from '../../../shared/bind.ts';
import { messageOf } from '../../../shared/message-of.ts';

export interface ProbePorts {
  allowed: number;
  denied: number;
}

export const PROBE_PORTS: ProbePorts = { allowed: 8083, denied: 8084 };

/** A service mesh's sidecar accepts any connection, so only this shows that one got through. */
const GREETING = 'slateplane network probe\n';
const PATIENCE_MS = 3000;

export async function serveProbe(port: number, host = '::'): Promise<Server> {
  const server = createServer((socket) => {
    socket.on('error', () => {}).end(GREETING, () => socket.destroy());
  });
  await bind(server, host, port);
  return server;
}

export type Measurement =
  | { outcome: 'enforced' | 'ignored' }
  /** The allowed connection failed too, so the other's failure proves nothing. */
  | { outcome: 'unreachable'; problem: string };

export async function measure(address: string, ports: ProbePorts = PROBE_PORTS): Promise<Measurement> {
  const [allowed, denied] = await Promise.allSettled([greet(address, ports.allowed), greet(address, ports.denied)]);
  if (denied.status === 'fulfilled') return { outcome: 'ignored' };
  if (allowed.status === 'fulfilled') return { outcome: 'enforced' };
  return { outcome: 'unreachable', problem: messageOf(allowed.reason) };
}

/** Some plugins drop a connection and others refuse it. Either way this throws. */
async function greet(host: string, port: number): Promise<void> {
  const socket = connect({ host, port, timeout: PATIENCE_MS }).setEncoding('utf8');
  socket.on('timeout', () => socket.destroy(new Error(`no answer within ${PATIENCE_MS / 1000} s`)));
  let heard = '';
  for await (const text of socket) {
    heard += text;
    if (heard.length >= GREETING.length) break;
  }
  if (heard !== GREETING) throw new Error('something else answered');
}
