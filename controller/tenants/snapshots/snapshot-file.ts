// A snapshot is gzipped JSON lines: a header, one line for each object, and the checksum of all that.
import { createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rename, rm, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { messageOf } from '../../../shared/message-of.ts';
import type { TenantName } from '../../model/names.ts';
import type { TenantObject } from './contents.ts';

const FORMAT = 'slateplane-tenant-snapshot';
const FORMAT_VERSION = 1;
const GZIP_MAGIC = 0x1f8b;

export interface Snapshot {
  source: TenantName;
  /** Such as `v1.34`. */
  kubernetesVersion: string;
  takenAt: string;
  objects: TenantObject[];
}

/** Only its owner can read the file, which appears whole or not at all. */
export async function writeSnapshot(file: string, { objects, ...about }: Snapshot): Promise<void> {
  function* lines(): Generator<string> {
    const hash = createHash('sha256');
    for (const value of [{ format: FORMAT, formatVersion: FORMAT_VERSION, ...about }, ...objects]) {
      const line = `${JSON.stringify(value)}\n`;
      hash.update(line);
      yield line;
    }
    yield `${JSON.stringify({ sha256: hash.digest('hex') })}\n`;
  }
  const unfinished = `${file}.${randomBytes(4).toString('hex')}.part`;
  try {
    // Opened first, or an early failure would remove the file before it has been made.
    const handle = await open(unfinished, 'wx', 0o600);
    await pipeline(lines, createGzip(), handle.createWriteStream({ flush: true }));
    await rename(unfinished, file);
  } catch (cause) {
    await rm(unfinished, { force: true });
    throw new Error(`${file} cannot be written: ${messageOf(cause)}`, { cause });
  }
}

/** Throws unless the whole file is sound. One that has been unzipped will do. */
export async function readSnapshot(file: string): Promise<Snapshot> {
  if ((await stat(file)).isDirectory()) {
    throw new Error(`${file} is a directory. Restore a backup of tenant-backup.sh with that script.`);
  }
  const damaged = (why: string) => new Error(`${file} is damaged or cut off: ${why}.`);
  const hash = createHash('sha256');
  const objects: TenantObject[] = [];
  let header: Omit<Snapshot, 'objects'> | undefined;
  let checksum: string | undefined;
  for await (const line of linesOf(file, damaged)) {
    const value = parseObject(line);
    if (header === undefined) header = checkHeader(file, value);
    else if (!value || checksum !== undefined) throw damaged(`line ${objects.length + 2} cannot be read`);
    else if (value.kind === undefined) checksum = String(value.sha256);
    else objects.push(value as TenantObject);
    if (checksum === undefined) hash.update(`${line}\n`);
  }
  if (!header) throw damaged('it is empty');
  if (checksum === undefined) throw damaged('it ends before its checksum');
  if (checksum !== hash.digest('hex')) throw damaged('its checksum does not match');
  const { source, kubernetesVersion, takenAt } = header;
  return { source, kubernetesVersion, takenAt, objects };
}

function checkHeader(file: string, value: Record<string, unknown> | undefined): Omit<Snapshot, 'objects'> {
  if (value?.format !== FORMAT) throw new Error(`${file} is not a snapshot of a tenant.`);
  if (value.formatVersion !== FORMAT_VERSION) {
    throw new Error(`${file} has format version ${value.formatVersion}, which needs a newer slateplane.`);
  }
  return value as unknown as Snapshot;
}

async function* linesOf(file: string, damaged: (why: string) => Error): AsyncGenerator<string> {
  const handle = await open(file);
  const { buffer } = await handle.read(Buffer.alloc(2), 0, 2, 0).finally(() => handle.close());
  const stored = createReadStream(file);
  const input: Readable = buffer.readUInt16BE() === GZIP_MAGIC ? stored.pipe(createGunzip()) : stored;
  stored.on('error', (error) => input.destroy(error));
  try {
    // Not readline, which would also end a line at the U+2028 that JSON leaves as it is.
    let rest = '';
    for await (const text of input.setEncoding('utf8')) {
      const lines = (rest + text).split('\n');
      rest = lines.pop() ?? '';
      // Trimming drops a byte order mark and a carriage return.
      yield* lines.map((line) => line.trim()).filter(Boolean);
    }
    if (rest.trim()) yield rest.trim();
  } catch (error) {
    throw damaged(messageOf(error));
  } finally {
    stored.destroy();
  }
}

function parseObject(line: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(line);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}
