import { createHash, randomUUID } from 'node:crypto';
import { MIMEType } from 'node:util';
import type { HonoRequest } from 'hono';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import type { FileInfo } from '../../../shared/records/views/file-answers.ts';
import { discardUpload, PIECE_BYTES, storePiece } from '../../../shared/store/files/files.ts';
import { fromDatabase } from '../calls/unavailable.ts';
import { jsonReply } from '../http/respond.ts';
import { checkWrite, type UploadInput, writeOfUpload } from '../operations/files.ts';
import { write } from '../operations/writes.ts';
import type { FileCall, FileServer } from './server.ts';

const LONGEST_MEDIA_TYPE = 255;

/** Stores the body in pieces, and then writes the field. Until that commits, nothing has changed. */
export async function serveUpload(server: FileServer, call: FileCall): Promise<Response> {
  const { gateway, database, traffic, mostBytes } = server;
  const { request, report, identity } = call;
  const input = call.input as UploadInput;
  const media_type = mediaTypeOf(request);
  if (Number(request.header('content-length')) > mostBytes) throw tooLarge(mostBytes);
  const upload = randomUUID();
  const options = { ...call.options, upload };

  // The bytes of a write that will be refused are not stored. They are still read, since this may be a retry of one that
  // has passed, and only the whole request can tell.
  const isWanted = await gateway
    .answer(checkWrite, writeOfUpload(input, {}), { ...options, idempotencyKey: undefined })
    .then(() => true, unlessTransient);

  async function receive(): Promise<Omit<FileInfo, 'version'>> {
    const hash = createHash('sha256');
    let size = 0;
    for await (const piece of piecesOf(request)) {
      if (size + piece.length > mostBytes) throw tooLarge(mostBytes);
      hash.update(piece);
      if (isWanted) await fromDatabase(storePiece(database, upload, size, piece));
      size += piece.length;
    }
    return { size, sha256: hash.digest('hex'), media_type };
  }

  try {
    const file = await traffic.receive(identity, request, receive, report.fence);
    const { versions } = JSON.parse(await gateway.perform(write, writeOfUpload(input, file), options));
    return jsonReply(JSON.stringify({ version: versions[input.field], ...file } satisfies FileInfo), 200, report);
  } finally {
    // If this fails too, the sweep gets to it later.
    if (isWanted) await discardUpload(database, upload).catch(() => {});
  }
}

function unlessTransient(error: unknown): false {
  if (error instanceof Refusal && error.code !== 'UNAVAILABLE' && error.code !== 'RATE_LIMITED') return false;
  throw error;
}

function tooLarge(mostBytes: number): Refusal {
  return new Refusal('TOO_LARGE', `The file is over ${mostBytes} bytes, the most that this gateway takes.`);
}

function mediaTypeOf(request: HonoRequest): string {
  const encoding = request.header('content-encoding') ?? 'identity';
  if (encoding !== 'identity' || request.header('content-range') !== undefined) {
    throw invalidAt([], 'has a Content-Encoding or a Content-Range. Send the whole file as it is.');
  }
  const given = request.header('content-type') || 'application/octet-stream';
  try {
    if (given.length <= LONGEST_MEDIA_TYPE) return String(new MIMEType(given));
  } catch {
    // Refused below.
  }
  throw invalidAt([], `has the Content-Type ${quote(given)}. Give a media type, such as application/pdf.`);
}

/** An empty body has one empty piece. Each is valid only until the next is asked for. */
async function* piecesOf(request: HonoRequest): AsyncGenerator<Buffer, void> {
  const piece = Buffer.allocUnsafe(PIECE_BYTES);
  const reader = request.raw.body?.getReader();
  let filled = 0;
  while (reader) {
    const { value: chunk } = await reader.read().catch(() => {
      throw invalidAt([], 'was cut off before the end of its body.');
    });
    if (!chunk) break;
    for (let taken = 0; taken < chunk.length; ) {
      if (filled === PIECE_BYTES) {
        yield piece;
        filled = 0;
      }
      const part = chunk.subarray(taken, taken + PIECE_BYTES - filled);
      piece.set(part, filled);
      filled += part.length;
      taken += part.length;
    }
  }
  yield piece.subarray(0, filled);
}
