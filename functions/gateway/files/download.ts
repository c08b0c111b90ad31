import type { HonoRequest } from 'hono';
import { Refusal } from '../../../shared/records/refusal.ts';
import { PIECE_BYTES, readPiece } from '../../../shared/store/files/files.ts';
import { fromDatabase } from '../calls/unavailable.ts';
import { downloadFile, type FoundFile } from '../operations/files.ts';
import type { FileCall, FileServer } from './server.ts';

/** Anyone who may write a field chooses its bytes and its type, so no browser may run them on the gateway's origin. */
const NEVER_RENDERED = {
  'content-disposition': 'attachment',
  'content-security-policy': "sandbox; default-src 'none'",
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
};

/** One piece is on its way from the database while the last goes out. */
const HELD_BYTES = 2 * PIECE_BYTES;
const LONGEST_STALL_MS = 60_000;

interface Range {
  start: number;
  /** Past its last byte. */
  end: number;
}

export async function serveDownload(server: FileServer, call: FileCall): Promise<Response> {
  const { request, report, input, options } = call;
  const file: FoundFile = JSON.parse(await server.gateway.perform(downloadFile, input, options));
  const headers: Record<string, string> = {
    ...NEVER_RENDERED,
    'accept-ranges': 'bytes',
    'cache-control': 'no-store',
    etag: `"${file.sha256}"`,
    'slateplane-version': String(file.version),
    'x-request-id': report.requestId,
  };
  const asked = rangeOf(request, file);
  if (asked && asked.start >= asked.end) {
    return new Response(null, { status: 416, headers: { ...headers, 'content-range': `bytes */${file.size}` } });
  }
  const isHead = request.method === 'HEAD';
  if (!asked && !isHead && file.size > server.mostBytes) {
    const advice = 'Ask for it in parts, with the header Range, as the clients do.';
    throw new Refusal('TOO_LARGE', `This gateway sends at most ${server.mostBytes} bytes at a time. ${advice}`);
  }
  const range = asked
    ? { start: asked.start, end: Math.min(asked.end, asked.start + server.mostBytes) }
    : { start: 0, end: file.size };
  headers['content-type'] = file.media_type;
  headers['content-length'] = String(range.end - range.start);
  if (asked) headers['content-range'] = `bytes ${range.start}-${range.end - 1}/${file.size}`;
  const body = isHead || file.size === 0 ? null : await bodyOf(server, call, file, range);
  return new Response(body, { status: asked ? 206 : 200, headers });
}

/** As HTTP allows, several ranges or a malformed one get the whole file. So does any range of an empty one. */
function rangeOf(request: HonoRequest, { size, sha256 }: FoundFile): Range | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(request.header('range') ?? '') ?? [];
  const isSameFile = (request.header('if-range') ?? `"${sha256}"`) === `"${sha256}"`;
  if (!(first || last) || !isSameFile || size === 0) return undefined;
  if (!first) return { start: Math.max(size - Number(last), 0), end: size };
  if (last && Number(last) < Number(first)) return undefined;
  return { start: Number(first), end: last ? Math.min(Number(last) + 1, size) : size };
}

/** The first piece is read at once, so that its failure can still be a refusal. A later one cuts the reply short. */
async function bodyOf(
  { database, traffic }: FileServer,
  { identity, report }: FileCall,
  { key }: FoundFile,
  { start, end }: Range,
): Promise<ReadableStream<Uint8Array>> {
  let position = start;
  async function next(): Promise<Buffer> {
    const bytes = await fromDatabase(readPiece(database, key, position, end - position));
    if (!bytes) throw new Refusal('UNAVAILABLE', 'The file was replaced or deleted while it was read. Retry.');
    position += bytes.length;
    return bytes;
  }

  let release: (() => void) | undefined = traffic.send(identity, HELD_BYTES, report.fence);
  let stalled: NodeJS.Timeout | undefined;
  function finish(): void {
    clearTimeout(stalled);
    release?.();
    release = undefined;
  }
  function fail(error: unknown): never {
    finish();
    throw error;
  }

  let first: Buffer | undefined = await next().catch(fail);
  return new ReadableStream({
    start(controller) {
      stalled = setTimeout(() => {
        finish();
        controller.error(new Error('The caller has stopped reading.'));
      }, LONGEST_STALL_MS).unref();
    },
    async pull(controller) {
      stalled?.refresh();
      controller.enqueue(first ?? (await next().catch(fail)));
      first = undefined;
      if (position < end) return;
      finish();
      controller.close();
    },
    cancel: finish,
  });
}
