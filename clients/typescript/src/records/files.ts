import type { ChangeOptions, ReadOptions } from '../call-options.ts';
import { hasCode, SlateplaneError } from '../error.ts';
import type { FileInfo } from '../generated/answers.ts';
import { checkOptions } from '../requests/check-options.ts';
import { idempotencyKey, type Reply, replyError, retrying, send } from '../requests/send.ts';
import type { Settings } from '../requests/settings.ts';
import { invalidRequest, type Premises, path, queryString, toPremises } from '../values/encode.ts';

/** For a file on disk, Node's `fs.openAsBlob` gives a Blob that is not read into memory. */
export type FileContent = Blob | Uint8Array | string;

export interface UploadOptions extends ChangeOptions {
  /** Default: the Blob's type, plain text for a string, and otherwise `application/octet-stream`. */
  media_type?: string;
  /** The version that was read. A versioned field needs it once it is set. */
  expected_version?: number;
  evidence?: string;
  premises?: Premises;
}

export interface DownloadedFile extends FileInfo {
  bytes: Uint8Array<ArrayBuffer>;
}

export interface FileAddress {
  className: string;
  id: string;
  field: string;
}

/** The most that a gateway on Lambda sends at a time. A part that fails is asked for again on its own. */
const PART_BYTES = 4 * 2 ** 20;
/** A transfer gets more time than the client's timeout, as if it ran at this rate. */
const SLOWEST_BYTES_A_SECOND = 128 * 1024;
const MOST_FRESH_STARTS = 3;

const pathOf = ({ className, id, field }: FileAddress): string =>
  path`/v1/classes/${className}/records/${id}/files/${field}`;

export async function upload(
  settings: Settings,
  address: FileAddress,
  content: FileContent,
  options: UploadOptions,
): Promise<FileInfo> {
  checkOptions(options, 'write');
  const body = blobOf(content);
  const { expected_version, evidence, media_type = body.type || 'application/octet-stream' } = options;
  if (!/^[ -~]+$/.test(media_type)) throw invalidRequest('media_type', 'must be printable ASCII.');
  const premises = toPremises(options.premises)?.map(({ field, version }) => `${field}:${version}`);
  const request = {
    method: 'PUT',
    path: pathOf(address) + queryString({ expected_version, evidence, premises }),
    headers: { 'content-type': media_type, 'idempotency-key': idempotencyKey(options) },
    body,
  };
  return send(settings, request, { ...options, wait: body.size / SLOWEST_BYTES_A_SECOND });
}

function blobOf(content: FileContent): Blob {
  if (content instanceof Blob) return content;
  if (typeof content === 'string') return new Blob([content], { type: 'text/plain;charset=utf-8' });
  if (ArrayBuffer.isView(content)) return new Blob([content as Uint8Array<ArrayBuffer>]);
  throw invalidRequest('content', 'must be a Blob, a Uint8Array or a string.');
}

/** All parts are of one version. If the file is replaced meanwhile, it starts again. */
export async function download(
  settings: Settings,
  address: FileAddress,
  options: ReadOptions,
): Promise<DownloadedFile> {
  for (let freshStarts = 0; ; freshStarts++) {
    try {
      const { bytes: first, ...info } = await readPart(settings, address, options, 0);
      const bytes = new Uint8Array(info.size);
      bytes.set(first);
      for (let filled = first.length; filled < info.size; ) {
        const part = await readPart(settings, address, options, filled, info.version);
        bytes.set(part.bytes, filled);
        filled += part.bytes.length;
      }
      return { ...info, bytes };
    } catch (error) {
      if (!hasCode(error, 'CONFLICT') || freshStarts === MOST_FRESH_STARTS) throw error;
    }
  }
}

function readPart(
  settings: Settings,
  address: FileAddress,
  { archived, namespace, signal, retries }: ReadOptions,
  start: number,
  version?: number,
): Promise<DownloadedFile> {
  const request = {
    method: 'GET',
    path: pathOf(address) + queryString({ archived, namespace, version }),
    headers: { range: `bytes=${start}-${start + PART_BYTES - 1}` },
    wantsBytes: true,
  };
  const wait = PART_BYTES / SLOWEST_BYTES_A_SECOND;
  return retrying(settings, request, { signal, retries, wait }, (reply) => partOf(reply, start, settings.url));
}

function partOf(reply: Reply, start: number, url: string): DownloadedFile {
  const { bytes, headers } = reply;
  if (!bytes || !headers.has('slateplane-version')) throw replyError(reply, url);
  const [, first = 0, size = bytes.length] = /^bytes (\d+)-\d+\/(\d+)$/.exec(headers.get('content-range') ?? '') ?? [];
  if (Number(first) !== start || (bytes.length === 0 && Number(size) > 0)) {
    throw new SlateplaneError('BAD_RESPONSE', `${url} sent another part of the file than was asked for.`);
  }
  return {
    version: Number(headers.get('slateplane-version')),
    size: Number(size),
    sha256: /[0-9a-f]{64}/.exec(headers.get('etag') ?? '')?.[0] ?? '',
    media_type: headers.get('content-type') ?? '',
    bytes,
  };
}
