import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import { json } from 'node:stream/consumers';
import { connect, type TLSSocket } from 'node:tls';
import type { BootstrapFiles } from './datastore.ts';

export const API_SERVER_PORT = 6444;

interface Pair {
  cert: string;
  key: string;
}

interface Server {
  token: string;
  replaceKeys(files: BootstrapFiles): Promise<void>;
}

/** What `k3s certificate rotate-ca` calls. The keys are stored, and used from the next start. Gives the status. */
async function rotateAuthorities(incoming: IncomingMessage, { token, replaceKeys }: Server) {
  if (incoming.headers.authorization !== `Basic ${btoa(`server:${token}`)}`) return 401;
  if (incoming.method !== 'PUT') return 405;
  // Unforced, k3s checks that the new authorities have a root in common with the old. That is not imitated.
  if (!incoming.url?.includes('force=true')) return 500;
  const files = Object.entries((await json(incoming)) as Record<string, { Content: string }>);
  await replaceKeys(Object.fromEntries(files.map(([field, { Content }]) => [field, Content])));
  return 204;
}

/**
 * Port 6443 of k3s: it answers /ping to anyone, and hands the rest to the API server. k3s does that within one
 * process. Here a client certificate travels as the headers of an authenticating proxy.
 */
export function supervise(tlsDir: string, serving: Pair, proxyClient: Pair, k3s: Server) {
  const read = ({ cert, key }: Pair) => ({ cert: readFileSync(cert), key: readFileSync(key) });
  const upstream = { host: '127.0.0.1', port: API_SERVER_PORT, ca: readFileSync(`${tlsDir}/server-ca.crt`) };
  // Go trusts any certificate of the file, and not only one that signed itself.
  const proxyTls = { ...upstream, ...read(proxyClient), allowPartialTrustChain: true };
  const agent = new Agent({ keepAlive: true, noDelay: true, ...proxyTls });
  const identities = new WeakMap<TLSSocket, string[]>();

  function headersOf(incoming: IncomingMessage) {
    const own = incoming.rawHeaders.filter((_, index, all) => !/^x-remote-/i.test(all[index - (index % 2)]));
    return [...own, ...(identities.get(incoming.socket as TLSSocket) ?? [])];
  }

  const clients = { ca: readFileSync(`${tlsDir}/client-ca.crt`), requestCert: true, rejectUnauthorized: false };
  const server = createServer({ ...read(serving), ...clients, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    if (incoming.url === '/ping') return void outgoing.end('pong');
    if (incoming.url?.startsWith('/v1-k3s/cert/cacerts'))
      return void rotateAuthorities(incoming, k3s).then((status) => outgoing.writeHead(status).end());
    const forwarded = request({
      ...upstream,
      agent,
      method: incoming.method,
      path: incoming.url,
      headers: headersOf(incoming),
    });
    forwarded.on('response', (response) => {
      outgoing.writeHead(response.statusCode ?? 502, response.rawHeaders);
      if (!response.headers['content-length']) outgoing.flushHeaders();
      response.on('error', () => outgoing.destroy()).pipe(outgoing);
    });
    forwarded.on('error', () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(503).end('starting')));
    outgoing.on('close', () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded);
  });

  server.prependListener('secureConnection', (socket: TLSSocket) => {
    // A resumed session counts as authorized even if it began without a certificate.
    const subject = socket.authorized ? socket.getPeerCertificate()?.subject : undefined;
    if (!subject) return;
    const { CN, O } = subject;
    const groups = [O ?? []].flat().flatMap((group) => ['X-Remote-Group', group]);
    identities.set(socket, ['X-Remote-User', String(CN), ...groups]);
  });

  server.on('upgrade', (incoming, socket, head) => {
    const lines = headersOf(incoming).map((text, index) => (index % 2 ? `${text}\r\n` : `${text}: `));
    const tunnel = connect(proxyTls).setNoDelay();
    tunnel.write(`${incoming.method} ${incoming.url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    tunnel.write(head);
    tunnel.on('error', () => socket.destroy());
    socket.on('error', () => tunnel.destroy());
    socket.pipe(tunnel).pipe(socket);
  });
  server.listen(6443);
}
