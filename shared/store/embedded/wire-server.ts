import type { Socket } from 'node:net';

/** Takes whole messages of Postgres's wire protocol, and gives the replies. */
export type Backend = (messages: Uint8Array) => Promise<Buffer>;

/** The backend has crashed, and with it any transaction. `code` is an SQLSTATE. */
export class BackendDown extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

const PROTOCOL_3 = 196608;
const CANCEL_REQUEST = 80877102;

function message(type: string, body: string): Buffer {
  const bytes = Buffer.from(`${type}\0\0\0\0${body}`, 'latin1');
  bytes.writeInt32BE(bytes.length - 1, 1);
  return bytes;
}

function errorMessage({ code, message: text }: BackendDown): Buffer {
  return message('E', `SFATAL\0VFATAL\0C${code}\0M${Buffer.from(text).toString('latin1')}\0\0`);
}

/** The error among these replies after which the backend is of no more use, if there is one. */
export function fatalErrorIn(replies: Buffer): BackendDown | undefined {
  for (let at = 0; at + 5 <= replies.length; at += 1 + replies.readInt32BE(at + 1)) {
    if (replies.toString('latin1', at, at + 1) !== 'E') continue;
    const fields = replies.toString('utf8', at + 5, at + 1 + replies.readInt32BE(at + 1)).split('\0');
    const field = (type: string): string => fields.find((one) => one.startsWith(type))?.slice(1) ?? '';
    if (field('V') === 'PANIC') return new BackendDown(field('C'), field('M'));
  }
  return undefined;
}

const IDLE = message('Z', 'I');
const ABANDON = Buffer.concat([message('Q', 'rollback\0'), message('S', ''), message('Q', 'rollback\0')]);

function greeting(serverVersion: string): Buffer {
  const parameters = {
    server_version: serverVersion,
    client_encoding: 'UTF8',
    DateStyle: 'ISO, MDY',
    default_transaction_read_only: 'off',
    in_hot_standby: 'off',
    integer_datetimes: 'on',
    standard_conforming_strings: 'on',
  };
  const statuses = Object.entries(parameters).map(([name, value]) => message('S', `${name}\0${value}\0`));
  return Buffer.concat([message('R', '\0\0\0\0'), ...statuses, message('K', '\0'.repeat(8)), IDLE]);
}

/**
 * Shares one backend among many connections, as a pooler in transaction mode does: a client has it from its first
 * message until the backend says that it is idle. Gives the function that serves a connection to its end.
 */
export function shareBackend(backend: Backend, serverVersion: string): (socket: Socket) => Promise<void> {
  let free: Promise<void> = Promise.resolve();
  async function takeBackend(): Promise<() => void> {
    const earlier = free;
    let release = (): void => {};
    free = new Promise((resolve) => {
      release = resolve;
    });
    await earlier;
    return release;
  }

  return async (socket) => {
    let release: (() => void) | undefined;
    try {
      for await (const batch of batchesFrom(socket, greeting(serverVersion))) {
        release ??= await takeBackend();
        const reply = await backend(batch.bytes).catch((error) => {
          if (error instanceof BackendDown) socket.write(errorMessage(error));
          throw error;
        });
        socket.write(reply);
        if (batch.isComplete && reply.subarray(-IDLE.length).equals(IDLE)) {
          release();
          release = undefined;
        }
      }
    } catch {
      // The client has been told, or went away in the middle and sees that as its own error.
    } finally {
      socket.destroy();
      if (release) await backend(ABANDON).finally(release);
    }
  };
}

/** Answers the start-up, and then yields whole messages, never past one that asks for ReadyForQuery. */
async function* batchesFrom(socket: Socket, hello: Buffer): AsyncGenerator<{ bytes: Buffer; isComplete: boolean }> {
  let buffer = Buffer.alloc(0);
  let started = false;
  for await (const chunk of socket) {
    buffer = Buffer.concat([buffer, chunk]);
    while (!started && buffer.length >= 8 && buffer.length >= buffer.readInt32BE(0)) {
      const request = buffer.readInt32BE(4);
      if (request === CANCEL_REQUEST || buffer.readInt32BE(0) < 8) return;
      started = request >= PROTOCOL_3 && request < PROTOCOL_3 + 0x10000;
      socket.write(started ? hello : 'N');
      buffer = buffer.subarray(buffer.readInt32BE(0));
    }
    let end = 0;
    while (started && buffer.length >= end + 5 && buffer.length > end + buffer.readInt32BE(end + 1)) {
      const [type, length] = [buffer.toString('latin1', end, end + 1), buffer.readInt32BE(end + 1)];
      if (type === 'X' || length < 4) return;
      end += length + 1;
      if (type !== 'S' && type !== 'Q' && type !== 'H') continue;
      yield { bytes: buffer.subarray(0, end), isComplete: type !== 'H' };
      [buffer, end] = [buffer.subarray(end), 0];
    }
  }
}
