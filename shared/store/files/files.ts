import type { Database } from '../database.ts';
import { reconnectIfReadOnly } from '../errors.ts';

/** Large enough that a round trip is a small part of its cost, and small enough that many fit in memory. */
export const PIECE_BYTES = 256 * 1024;

/** An empty file has one empty piece. */
export async function storePiece(database: Database, upload: string, start: number, bytes: Buffer): Promise<void> {
  await database`select slateplane.store_piece(${upload}::uuid, ${start}::int, ${bytes}::bytea)`.catch((error) =>
    reconnectIfReadOnly(database, error),
  );
}

/** Leaves it to the next sweep, unless a write has taken it. */
export async function discardUpload(database: Database, upload: string): Promise<void> {
  await database`select slateplane.discard_upload(${upload}::uuid)`;
}

/** At least one byte and at most `most`, or undefined if the file is gone. */
export async function readPiece(
  database: Database,
  file: string,
  start: number,
  most: number,
): Promise<Buffer | undefined> {
  const [row] = await database`select slateplane.read_piece(${file}::uuid, ${start}::int, ${most}::int) as bytes`;
  return row?.bytes ?? undefined;
}
