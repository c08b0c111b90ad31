import { constants, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type RequestOptions } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { bind } from '../../shared/bind.ts';
import type { Logger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import type { KubeClient } from '../kube/client/kube-client.ts';
import { parseMessage, readText } from '../kube/client/transport.ts';
import type { Pod } from '../kube/objects/core-types.ts';
import { keyOf } from '../kube/objects/kube-object.ts';
import { PODS, resourcePath } from '../kube/objects/resources.ts';
import { hostName } from '../model/host-name.ts';
import type { TenantName } from '../model/names.ts';
import { ownContainers } from '../model/own-containers.ts';
import { mapsBackTo } from '../model/reverse-mapping.ts';
import type { ServedApi } from '../model/served-api.ts';
import { createActivityMarker } from '../tenants/sleep/activity-mark.ts';
import { ACTIVITY_PATH } from '../tenants/sleep/activity-webhook.ts';
import { asAggregatorHostname, type Caller, createCallerLookup } from './callers.ts';
import { CallError, refuseUpgrade, relayLog, relayUpgrade } from './relay.ts';
import { type PodCall, parsePodCall } from './routes.ts';
import { answerApiCall, statusOf } from './served-apis.ts';

/** A review holds an object as it was and as it will be. */
const MAX_REVIEW_BYTES = 8 * 2 ** 20;
export interface KubeletOptions {
  host: string;
  port: number;
  /** Of the host cluster. */
  client: KubeClient;
  signal: AbortSignal;
  log: Logger;
  /** Streams that one tenant may hold open on this replica. */
  maxStreams?: number;
  apis?: ServedApi[];
}

/** Answers tenants' API servers as their nodes' kubelet would, and as the backend of `apis`, until the signal aborts. Gives the port. */
export async function serveKubelet(options: KubeletOptions): Promise<number> {
  const { client, signal, log, maxStreams = 256, apis = [] } = options;
  const callerAt = createCallerLookup(client, signal, log);
  const streams = new Map<string, number>();
  const activity = createActivityMarker(client, log);

  async function authenticate(request: IncomingMessage): Promise<Caller> {
    const socket = request.socket as TLSSocket;
    const hostname = socket.servername || '';
    const caller = await callerAt(request.url?.startsWith('/apis/') ? asAggregatorHostname(hostname) : hostname);
    const certificate = socket.getPeerX509Certificate();
    if (certificate && caller?.isApiServer(certificate)) return caller;
    throw new CallError(401, "Only the tenant's API server may call this endpoint.");
  }

  async function handleReview(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const caller = await callerAt((request.socket as TLSSocket).servername || '');
    const review = await readReview(caller, request);
    if (caller) {
      activity.mark(caller.tenant);
      logStream(caller.tenant, review);
    }
    const answer = {
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: { uid: review.uid, allowed: true },
    };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
  }

  /** An API server tells a kubelet of no user. Its review may reach another replica than the stream, so it gets a line of its own. */
  function logStream(
    tenant: TenantName,
    { operation, resource, subResource, namespace, name, userInfo }: Review,
  ): void {
    if (operation !== 'CONNECT' || resource?.resource !== 'pods' || !namespace || !name) return;
    const pod = hostName({ tenant: tenant.name, namespace, name });
    log.info('A user asked for a stream to a pod', {
      tenant: keyOf(tenant),
      pod,
      via: subResource,
      user: userInfo?.username,
    });
  }

  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url?.startsWith(ACTIVITY_PATH)) return handleReview(request, response);
    const caller = await authenticate(request);
    if (caller.role === 'kubelet') return handlePodCall(caller, request, false, (to) => relayLog(to, response));
    const { status, body } = await answerApiCall(apis, caller.tenant, request).then(
      (body) => ({ status: 200, body }),
      (error) => {
        const refusal = asCallError(error);
        return { status: refusal.status, body: statusOf(refusal) };
      },
    );
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  }

  async function handlePodCall(
    { tenant, role }: Caller,
    request: IncomingMessage,
    isUpgrade: boolean,
    relay: (to: RequestOptions) => Promise<void>,
  ): Promise<void> {
    const call = role === 'kubelet' && parsePodCall(request.url ?? '');
    if (!call) throw new CallError(404, "A tenant's node serves only logs, exec, attach and port-forward.");
    const methods = isUpgrade ? ['GET', 'POST'] : ['GET'];
    if (isUpgrade === (call.subresource === 'log') || !methods.includes(request.method ?? '')) {
      throw new CallError(400, 'Logs take a plain GET; exec, attach and port-forward take an upgrade.');
    }
    const key = keyOf(tenant);
    const open = streams.get(key) ?? 0;
    if (open >= maxStreams) throw new CallError(429, `The tenant has ${maxStreams} streams open, which is the limit.`);
    streams.set(key, open + 1);
    const name = hostName({ tenant: tenant.name, namespace: call.namespace, name: call.pod });
    try {
      const path = await hostPath(client, tenant, name, call);
      if (isUpgrade) log.info('A stream to a pod was asked for', { tenant: key, pod: name, via: call.subresource });
      await activity.during(tenant, relay(await client.requestOptions(path)));
    } catch (error) {
      throw error instanceof CallError ? new CallError(error.status, error.message.replaceAll(name, call.pod)) : error;
    } finally {
      const left = (streams.get(key) ?? 1) - 1;
      if (left > 0) streams.set(key, left);
      else streams.delete(key);
    }
  }

  function asCallError(error: unknown): CallError {
    if (error instanceof CallError) return error;
    log.warn('A call to the kubelet endpoint failed', { error: messageOf(error) });
    return new CallError(502, 'The host cluster did not answer. Try again.');
  }

  const server = createServer({
    requestCert: true,
    // `authenticate` judges the certificate, against the authority of the tenant that the hostname stands for.
    rejectUnauthorized: false,
    secureOptions: constants.SSL_OP_NO_TICKET,
    handshakeTimeout: 15_000,
    keepAlive: true,
    keepAliveInitialDelay: 30_000,
    SNICallback(hostname, done) {
      callerAt(hostname).then(
        (caller) => (caller ? done(null, caller.secureContext) : done(new Error('No tenant has this hostname.'))),
        (error) => done(asCallError(error)),
      );
    },
  });
  server.on('request', (request, response) => {
    handleRequest(request, response).catch((error) => {
      if (response.headersSent || response.destroyed) return void response.destroy();
      const { status, message } = asCallError(error);
      response.writeHead(status, { 'content-type': 'text/plain', connection: 'close' }).end(message);
    });
  });
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy()).unshift(head);
    authenticate(request)
      .then((caller) => handlePodCall(caller, request, true, (target) => relayUpgrade(target, request, socket)))
      .then(
        () => socket.destroy(),
        (error) => socket.destroyed || refuseUpgrade(socket, asCallError(error)),
      );
  });

  // The server forgets a socket once it is upgraded.
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await bind(server, options.host, options.port, signal);
  signal.addEventListener('abort', () => {
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** Where the host serves the call, if the pod and the container are this tenant's. */
async function hostPath(client: KubeClient, tenant: TenantName, name: string, call: PodCall): Promise<string> {
  const at = { namespace: tenant.namespace, name };
  const mirror = await client.get<Pod>(PODS, at);
  const origin = mirror && mapsBackTo(mirror.metadata, tenant.name, PODS.kind);
  if (!mirror || origin?.namespace !== call.namespace || origin.name !== call.pod) {
    throw new CallError(404, `The pod ${call.namespace}/${call.pod} is not on the host.`);
  }
  if (call.container && !ownContainers(mirror).includes(call.container)) {
    throw new CallError(404, `The pod ${call.namespace}/${call.pod} has no container ${call.container} on the host.`);
  }
  return `${resourcePath(PODS, at, call.subresource)}?${call.query}`;
}

/** The request of an AdmissionReview. */
interface Review {
  uid: string;
  operation?: string;
  resource?: { resource?: string };
  subResource?: string;
  namespace?: string;
  name?: string;
  userInfo?: { username?: string };
}

/** Throws a CallError. */
async function readReview(caller: Caller | undefined, request: IncomingMessage): Promise<Review> {
  const [given, wanted] = [Buffer.from(request.url?.split('?')[0] ?? ''), Buffer.from(caller?.activityPath ?? '')];
  if (given.length !== wanted.length || !timingSafeEqual(given, wanted)) {
    throw new CallError(401, "Only the tenant's API server may call this endpoint.");
  }
  const review = await readText(request, MAX_REVIEW_BYTES)
    .then((text) => parseMessage<{ request?: Review } | null>(text))
    .catch(() => undefined);
  if (typeof review?.request?.uid !== 'string') throw new CallError(400, 'Expected an AdmissionReview.');
  return review.request;
}
