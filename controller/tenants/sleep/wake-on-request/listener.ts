// Answers in place of one sleeping tenant's API. It holds a request that has a valid credential, and passes it on once
// a server is up. Each connection takes one request, so the next goes to the API itself.
import { constants } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer as createHttpsServer, request as httpsRequest, type RequestOptions } from 'node:https';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { bind } from '../../../../shared/bind.ts';
import type { Logger } from '../../../../shared/log.ts';
import { messageOf } from '../../../../shared/message-of.ts';
import { CallError, refuseUpgrade, relayUpgrade } from '../../../kubelet/relay.ts';
import { statusOf } from '../../../kubelet/served-apis.ts';
import { issueCertificate } from '../../pki/certificates.ts';
import { issueLeaf, trustOf } from '../../pki/pki.ts';
import { type Credentials, hasValidToken, type User, userOf } from './credentials.ts';

const MAX_CONNECTIONS = 256;
/** For the handshake, and then for the head of the request. */
const GREETING_MS = 15_000;
/** Bounds how long a revoked credential still wakes the tenant, and how often strangers cause a read of the host. */
const REMEMBER_MS = 5000;

export interface ListenerOptions {
  /** The address to listen on. */
  host: string;
  signal: AbortSignal;
  log: Logger;
  /** The names and addresses of the API. The first is the one to ask its servers for. */
  apiHosts(): [string, ...string[]];
  readCredentials(): Promise<Credentials>;
  /** Wakes the tenant, and gives a server that is up. `user` is that of a certificate. It may throw a CallError. */
  awaitServer(user: User | undefined, isGone: () => boolean): Promise<{ host: string; port: number }>;
}

/** A client that calls an address sends no name, so each tenant has a port of its own. Gives that port. */
export async function listenForRequests(options: ListenerOptions): Promise<number> {
  const { host, signal, log } = options;
  const sockets = new Set<Socket>();
  let current: ReturnType<typeof httpsServer> | undefined;

  const server = createServer({ pauseOnConnect: true, keepAlive: true, keepAliveInitialDelay: 30_000 }, (socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    if (!current) setTimeout(() => (current = undefined), REMEMBER_MS).unref();
    current ??= httpsServer(options);
    current.then(
      (https) => https.emit('connection', socket),
      (error) => {
        log.warn('A connection to a sleeping tenant was dropped', { error: messageOf(error) });
        socket.destroy();
      },
    );
  });
  server.maxConnections = MAX_CONNECTIONS;
  await bind(server, host, 0, signal);
  signal.addEventListener('abort', () => {
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

async function httpsServer({ apiHosts, readCredentials, awaitServer }: ListenerOptions) {
  const credentials = await readCredentials();
  const { pki } = credentials;
  const hosts = apiHosts();
  const deadlines = new WeakMap<Duplex, NodeJS.Timeout>();

  /** Where and how to send the request on, once the tenant is awake. */
  async function admit(request: IncomingMessage): Promise<RequestOptions> {
    const socket = request.socket as TLSSocket;
    const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
    const user = certificate && userOf(certificate, credentials);
    if (!user && !(await hasValidToken(request.headers.authorization, credentials)))
      throw new CallError(401, 'Unauthorized');
    clearTimeout(deadlines.get(socket));
    const address = await awaitServer(user, () => socket.destroyed);
    // The caller's key stays with the caller, so the request goes on with a new certificate for the same user.
    // It is from the same authority, so the API still refuses one that a rotation has retired meanwhile.
    const pair =
      user &&
      (await issueCertificate(user.authority, {
        commonName: user.name,
        organization: user.groups,
        usages: ['client'],
      }));
    const { connection: _connection, expect: _expect, ...headers } = request.headers;
    return {
      ...address,
      ...pair,
      servername: hosts[0],
      ca: trustOf(pki).authorities('server-ca'),
      path: request.url,
      headers,
    };
  }

  const server = createHttpsServer({
    ...(await issueLeaf(pki, 'server-ca', { commonName: 'kube-apiserver', hosts, usages: ['server'] })),
    ca: trustOf(pki).authorities('client-ca'),
    requestCert: true,
    // One with a token has none.
    rejectUnauthorized: false,
    secureOptions: constants.SSL_OP_NO_TICKET,
    handshakeTimeout: GREETING_MS,
  });
  server.on('secureConnection', (socket) =>
    deadlines.set(socket, setTimeout(() => socket.destroy(), GREETING_MS).unref()),
  );
  server.on('request', (request, response) => {
    response.setHeader('connection', 'close');
    admit(request)
      .then((target) => relay(target, request, response))
      .catch((error) => {
        if (response.headersSent) return void response.destroy();
        const refusal = asCallError(error);
        response
          .writeHead(refusal.status, { 'content-type': 'application/json' })
          .end(JSON.stringify(statusOf(refusal)));
      });
  });
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy()).unshift(head);
    admit(request)
      .then((target) => relayUpgrade(target, request, socket))
      .catch((error) => refuseUpgrade(socket, asCallError(error)));
  });
  return server;
}

function relay(target: RequestOptions, request: IncomingMessage, response: ServerResponse): Promise<void> {
  return new Promise((resolve, reject) => {
    const outgoing = httpsRequest({ ...target, method: request.method, agent: false }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, { ...answer.headersDistinct, connection: 'close' }).flushHeaders();
      pipeline(answer, response, () => resolve());
    });
    request.pipe(outgoing.on('error', reject));
    response.once('close', () => outgoing.destroy());
  });
}

function asCallError(error: unknown): CallError {
  return error instanceof CallError ? error : new CallError(502, `The tenant woke, and then: ${messageOf(error)}`);
}
