// A server and a client, for tests that move pods and allow no failed request.
import { expect } from 'vitest';
import { eventually } from '../../../support/eventually.ts';
import { pod, podSpec, serving } from './manifests.ts';

const PATIENTLY = { timeout: 240_000, interval: 1000 };

export const SERVER = podSpec({
  command: serving('served'),
  readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
  // As on any cluster, a pod serves on until every node has taken it out of the Service.
  lifecycle: { preStop: { sleep: { seconds: 15 } } },
});

export function clientOf(url: string, fields = {}) {
  const requests = `while true; do timeout 60 wget -qO- ${url} || echo failed; sleep 0.2; done`;
  return pod('client', { command: ['sh', '-c', requests] }, { terminationGracePeriodSeconds: 1, ...fields });
}

/** `logs` gives the client's. */
export async function withoutFailedRequests(logs: () => Promise<string>, move: () => Promise<unknown>) {
  const answers = async () => (await logs()).split('\n');
  await eventually(async () => expect((await answers()).slice(-5)).toEqual(Array(5).fill('served')), PATIENTLY);
  const earlier = (await answers()).length;
  await move();
  const moved = (await answers()).length;
  await eventually(async () => expect((await answers()).length).toBeGreaterThan(moved + 5), PATIENTLY);
  expect((await answers()).slice(earlier).filter((answer) => answer !== 'served')).toEqual([]);
}
