/** The path of a call to an upstream: it is checked, holds its reserve, goes out, and is charged before its reply ends. */
import type { ServerResponse } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import type { HonoRequest } from 'hono';
import { Refusal } from '../../../shared/records/refusal.ts';
import { describeDatabaseError } from '../../../shared/store/errors.ts';
import { createSettler, type Settlement, type StoredCall } from '../../../shared/store/upstreams/upstream-calls.ts';
import { costOf } from '../../../shared/upstreams/cost.ts';
import type { Upstream, Upstreams } from '../../../shared/upstreams/upstream.ts';
import { createTraffic } from '../callers/traffic.ts';
import type { Gateway } from '../gateway.ts';
import { traceparentOf } from '../http/decode-request.ts';
import { type Handler, jsonReply, reportError } from '../http/respond.ts';
import { signIn } from '../http/serve-operation.ts';
import { attributesOf } from '../tracing/trace-calls.ts';
import { deliver, followCaller, type Underway } from './deliver.ts';
import { startExchange } from './exchange.ts';
import { createLeaseWatch } from './lease-watch.ts';
import type { RelayOptions } from './options.ts';
import { type Applicant, createPermission, unknownUpstream } from './permission.ts';
import { addressOf, LARGEST_BODY, readCall, tokenIn } from './read-call.ts';

const MOST_CALLS_OF_A_LEASE = 128;
/** A server that stops closes its connections after 10 s, and then its database. */
const STOPPING_MS = 8000;
/** The pauses between tries to store a cost. After the last, the sweep charges the call as cut off. */
const SETTLING_PAUSES_MS = [100, 500, 1000, 2000, 4000, 8000];

export async function createRelay(gateway: Gateway, options: RelayOptions): Promise<Handler> {
  let upstreams: Upstreams;
  try {
    upstreams = (await options.upstreams?.()) ?? new Map();
  } catch (cause) {
    return () => {
      throw Object.assign(new Refusal('UNAVAILABLE', "The gateway's upstreams are not valid. Its log says why."), {
        cause,
      });
    };
  }
  const relay = relayTo(upstreams, gateway, options);
  return (request, report, outgoing) =>
    relay(request, report, outgoing).catch((error) => {
      const [status, json] = reportError(error, report);
      const reply = jsonReply(json, status, report);
      // The vendors' SDKs take a 409 for a lock, and would ask again.
      if (status === 409) reply.headers.set('x-should-retry', 'false');
      return reply;
    });
}

function relayTo(upstreams: Upstreams, gateway: Gateway, options: RelayOptions): Handler {
  const { database, log, stopping, longestCallMs, tracer } = options;
  const permission = createPermission(gateway, upstreams);
  const watch = createLeaseWatch(database, permission);
  const settle = createSettler(database);
  /** Apart from the gateway's own, so that an upstream that reads slowly holds up only the calls to itself. */
  const bodies = new Map([...upstreams.keys()].map((name) => [name, createTraffic(LARGEST_BODY)]));
  const callCounts = new Map<number, number>();
  const cuts = new Set<(reason: Refusal) => void>();
  stopping?.addEventListener('abort', () => {
    const reason = new Refusal('UNAVAILABLE', 'The call was cut off, since the gateway is stopping. Retry.');
    setTimeout(() => cuts.forEach((cut) => void cut(reason)), STOPPING_MS).unref();
  });

  /** Gives the refusal if the cost could not be stored. */
  async function commit(stored: StoredCall, settlement: Settlement): Promise<Refusal | undefined> {
    for (const pause of [...SETTLING_PAUSES_MS, undefined]) {
      try {
        return void (await settle(stored, settlement));
      } catch (error) {
        log.error("an upstream call's cost was not stored", { error: describeDatabaseError(error) });
        if (pause === undefined || stopping?.aborted) break;
        await delay(pause);
      }
    }
    return new Refusal(
      'UNAVAILABLE',
      'The call went out, but its cost could not be stored yet, so its reply is dropped.',
    );
  }

  /** Counts a call of a lease, until the function that it gives is called. */
  function count(fence: number): () => void {
    const others = (): number => callCounts.get(fence) ?? 0;
    if (others() >= MOST_CALLS_OF_A_LEASE) {
      const advice = 'Retry when one has ended.';
      throw new Refusal('RATE_LIMITED', `A lease may have ${MOST_CALLS_OF_A_LEASE} calls under way. ${advice}`);
    }
    callCounts.set(fence, others() + 1);
    return () => void (others() > 1 ? callCounts.set(fence, others() - 1) : callCounts.delete(fence));
  }

  /** Only a live lease that may call the upstream learns anything about it. */
  async function refuse(applicant: Applicant, error: unknown): Promise<never> {
    await permission.check(applicant);
    throw error;
  }

  /** No function in here may name `call`, or a stream would keep its body. */
  async function send(
    request: HonoRequest,
    upstream: Upstream,
    applicant: Applicant,
    outgoing?: ServerResponse,
  ): Promise<Underway> {
    const startedAt = performance.now();
    const call = await readCall(request, upstream, applicant.token).catch((error) => refuse(applicant, error));
    const { admission, traceparent, ...stored } = await permission.open(
      applicant,
      call.method,
      addressOf(request).path,
    );
    const span = tracer?.start(`upstream ${upstream.name}`, { kind: 'client', parent: traceparent });
    // Only a caller that has sent one shows its trace to the upstream.
    if (span && call.headers.traceparent) call.headers.traceparent = span.traceparent;
    // A frozen function would not notice that an idle connection has closed.
    const exchange = startExchange(call, { keepsConnection: outgoing !== undefined });
    const unwatch = watch(applicant, admission, { key: stored.key, progress: exchange.progress, cut: exchange.cut });
    cuts.add(exchange.cut);
    if (outgoing) followCaller(exchange, outgoing);
    const late = (): void =>
      exchange.cut(new Refusal('UPSTREAM_FAILED', 'The call took longer than this gateway can wait.'));
    const deadline = longestCallMs && setTimeout(late, startedAt + longestCallMs - performance.now());
    const settled = exchange.ended.then(async ({ ending, failure }) => {
      clearTimeout(deadline);
      cuts.delete(exchange.cut);
      const { status, seen } = exchange.progress();
      const cost = costOf(upstream.usage, ending, seen);
      const { className, id, field } = applicant.lease;
      span?.end(
        () => ({
          ...attributesOf({ class: className, id, field }),
          'http.response.status_code': status,
          'slateplane.cost': cost,
        }),
        failure?.code ?? (ending === 'failed' ? String(status) : undefined),
      );
      const unstored = await commit(stored, { cost, status, is_cut: ending === 'cut' });
      unwatch();
      return failure ?? unstored;
    });
    return { exchange, settled };
  }

  /** As `send`, once there is memory for the request's body, and until that has left. */
  function sendInTurn(
    request: HonoRequest,
    applicant: Applicant,
    identity: string,
    outgoing?: ServerResponse,
  ): Promise<Underway> {
    const upstream = upstreams.get(applicant.upstream);
    const traffic = bodies.get(applicant.upstream);
    if (!upstream || !traffic) return refuse(applicant, unknownUpstream(applicant.upstream));
    const sendBody = async (): Promise<Underway> => {
      const underway = await send(request, upstream, applicant, outgoing);
      await Promise.race([underway.exchange.sent, underway.exchange.head]);
      return underway;
    };
    return traffic.receive(identity, request, sendBody, applicant.lease.version);
  }

  return async (request, report, outgoing) => {
    const { name } = addressOf(request);
    const named = upstreams.get(name);
    const token = tokenIn(request, named ? [named] : upstreams.values());
    const { identity, lease } = await signIn(gateway, token, report);
    if (!lease) {
      throw new Refusal(
        'FORBIDDEN',
        'Only a lease token can call an upstream. Claim with "token": true, and send that.',
      );
    }
    const overQuota = gateway.quota(identity, 1, lease.version);
    if (overQuota) throw overQuota;

    const uncount = count(lease.version);
    const applicant = { token, lease, upstream: name, traceparent: traceparentOf(request) };
    const underway = await sendInTurn(request, applicant, identity, outgoing).catch((error) => {
      uncount();
      throw error;
    });
    void underway.settled.then(uncount);
    return deliver(underway, request.method, report, outgoing);
  };
}
