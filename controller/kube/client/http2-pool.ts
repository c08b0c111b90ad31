// A tenant needs some thirty watches. Over HTTP/1.1 each would hold a TLS connection, and its memory, to itself.
import http2, { type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import { isIP } from 'node:net';
import tls, { type SecureContext } from 'node:tls';
import type { Exchange, Target } from './exchange.ts';

/** What an API server allows by default. */
const MOST_STREAMS = 100;
const IDLE_MS = 60_000;
const RETRY_MS = 30_000;
const KEEP_ALIVE_MS = 15_000;
/** The default windows of 64 KiB would slow a large list down. */
const STREAM_WINDOW_BYTES = 2 ** 20;
const SESSION_WINDOW_BYTES = 8 * 2 ** 20;
const SESSION_MEMORY_MB = 64;

interface Pooled {
  session: ClientHttp2Session;
  secureContext: SecureContext | undefined;
  streams: number;
  /** It takes no new request, and closes after its last. */
  isRetired: boolean;
  idleTimer?: NodeJS.Timeout;
}

export interface Http2Pool {
  /** False for a while after the server has turned out to speak only HTTP/1.1, as a sleeping tenant's address does. */
  isUsable(): boolean;
  get(target: Target): Exchange;
  close(): void;
}

/** Sends GET requests to one server, many on each connection. */
export function createHttp2Pool(origin: string): Http2Pool {
  const pool = new Set<Pooled>();
  let refusedAt = -Infinity;
  const isUsable = () => performance.now() - refusedAt > RETRY_MS;

  function connect({ hostname, port, path: _, ...options }: Target): Pooled {
    const host = hostname ?? 'localhost';
    const servername = options.servername ?? (isIP(host) ? undefined : host);
    const ALPNProtocols = ['h2', 'http/1.1'];
    const socket = tls.connect({ ...options, host, port: Number(port || 443), servername, ALPNProtocols });
    socket.setKeepAlive(true, KEEP_ALIVE_MS);
    // Added first, so that it runs before the session starts to speak.
    socket.once('secureConnect', () => {
      if (socket.alpnProtocol === 'h2') return;
      refusedAt = performance.now();
      session.destroy();
    });
    const session = http2.connect(origin, {
      createConnection: () => socket,
      maxSessionMemory: SESSION_MEMORY_MB,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
    });
    const pooled: Pooled = { session, secureContext: options.secureContext, streams: 0, isRetired: false };
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW_BYTES));
    // Each of its streams gets the error too.
    session.on('error', () => {});
    pool.add(pooled);
    return pooled;
  }

  function drop(pooled: Pooled): void {
    pool.delete(pooled);
    clearTimeout(pooled.idleTimer);
    pooled.session.destroy();
  }

  /** A rotated certificate gets a new connection. */
  function hasRoom({ session, secureContext, streams, isRetired }: Pooled, target: Target): boolean {
    if (isRetired || session.closed || session.destroyed || secureContext !== target.secureContext) return false;
    return streams < Math.min(MOST_STREAMS, session.remoteSettings.maxConcurrentStreams ?? MOST_STREAMS);
  }

  function hold(pooled: Pooled): void {
    pooled.streams += 1;
    clearTimeout(pooled.idleTimer);
    pooled.session.ref();
  }

  function letGo(pooled: Pooled): void {
    pooled.streams -= 1;
    if (pooled.streams > 0) return;
    if (pooled.isRetired || pooled.session.connecting || pooled.session.destroyed) {
      drop(pooled);
      return;
    }
    pooled.session.unref();
    pooled.idleTimer = setTimeout(() => drop(pooled), IDLE_MS).unref();
  }

  function get(target: Target): Exchange {
    const pooled = [...pool].find((one) => hasRoom(one, target)) ?? connect(target);
    const isReused = !pooled.session.connecting;
    const stream = pooled.session.request({ ...target.headers, ':path': target.path });
    let isAwaited = true;
    hold(pooled);
    return {
      answer: new Promise((resolve, reject) => {
        function fail(error: Error): void {
          // One that has left the pool was closed on purpose.
          const mayRepeat = isAwaited && pool.has(pooled) && (isReused || !isUsable());
          if (isAwaited) pooled.isRetired = true;
          if (mayRepeat) resolve('repeat');
          else reject(error);
        }
        stream.on('error', (error) => fail(causeOf(error)));
        stream.once('close', () => {
          if (isAwaited) fail(new Error('The connection to the API server closed without an answer.'));
          letGo(pooled);
        });
        stream.once('response', (headers) => {
          isAwaited = false;
          resolve({ status: Number(headers[':status']), body: wholeBody(stream) });
        });
      }),
      cancel(error, isTimeout) {
        isAwaited = false;
        // The connection may be dead without a sign, and would fail every later request too.
        if (isTimeout) pooled.isRetired = true;
        stream.destroy(error);
      },
      onEnd: (listener) => void stream.once('close', listener),
    };
  }

  return {
    get,
    isUsable,
    close() {
      for (const pooled of pool) drop(pooled);
    },
  };
}

/** A request that waited for its connection is only told that it was cancelled. */
function causeOf(error: NodeJS.ErrnoException): Error {
  return error.code === 'ERR_HTTP2_STREAM_CANCEL' && error.cause instanceof Error ? error.cause : error;
}

/** Node ends a stream that was cut as if it were complete. */
async function* wholeBody(stream: ClientHttp2Stream): AsyncGenerator<Buffer> {
  yield* stream;
  if (stream.rstCode) throw new Error("The API server's answer was cut off.");
}
