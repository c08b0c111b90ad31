import { openAsBlob } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { getMimeType } from 'hono/utils/mime';
import type { Client, FileContent } from '../../clients/typescript/src/index.ts';
import { withFence } from './fence.ts';
import {
  connectedCommand,
  type GatewayFlags,
  gatewayCommand,
  idempotencyOption,
  withClient,
  withExamples,
  withSourceFlags,
} from './gateway-command.ts';
import { print, table } from './output.ts';
import { CONFLICT_HINT, type WriteFlags, withExpectedVersions, withVersionFlags } from './write-flags.ts';

interface UploadFlags extends GatewayFlags, WriteFlags {
  mediaType?: string;
  evidence?: string;
  idempotencyKey?: string;
}

interface DownloadFlags extends GatewayFlags {
  archived?: boolean;
  namespace?: string;
}

export function addFileCommands(parent: Command): void {
  const upload = gatewayCommand(parent, 'upload <class> <id> <field> <file>', 'Store a file, or standard input for -', [
    'record upload requests req-1 report report.pdf',
  ])
    .option('--media-type <type>', "the file's type (default: by its extension)")
    .option('--evidence <text>', 'what the file rests on')
    .addOption(idempotencyOption());
  withVersionFlags(upload).action((className: string, id: string, field: string, file: string, flags: UploadFlags) => {
    const run = async (client: Client): Promise<void> => {
      const records = client.class(className);
      const content = await contentOf(file);
      const [write] = await withExpectedVersions(records, id, [{ field, value: null }], flags);
      const stored = await records.upload(id, field, content, {
        media_type: flags.mediaType ?? getMimeType(file),
        expected_version: write?.expected_version,
        evidence: flags.evidence,
        premises: withFence(className, id, flags.premise),
        idempotency_key: flags.idempotencyKey,
      });
      const row = [field, String(stored.version), String(stored.size), stored.media_type];
      await print(flags.output, stored, () => table([['FIELD', 'VERSION', 'BYTES', 'TYPE'], row]));
    };
    return withClient(flags, run, { CONFLICT: CONFLICT_HINT });
  });

  const download = connectedCommand(
    parent,
    'download <class> <id> <field> [file]',
    'Save a file, or send it to standard output',
  );
  withSourceFlags(withExamples(download, ['record download requests req-1 report report.pdf'])).action(
    (className: string, id: string, field: string, file: string | undefined, flags: DownloadFlags) =>
      withClient(flags, async (client) => {
        const toOutput = file === undefined || file === '-';
        // Its bytes could take the terminal over.
        if (toOutput && process.stdout.isTTY) throw new Error('name a file to save it in, or redirect the output');
        const { archived, namespace } = flags;
        const { bytes } = await client.class(className).download(id, field, { archived, namespace });
        if (toOutput) process.stdout.write(bytes);
        else await writeFile(file, bytes);
      }),
  );
}

/** A pipe has no size, and cannot be read again for a retry. */
async function contentOf(file: string): Promise<FileContent> {
  if (file === '-') return buffer(process.stdin);
  return (await stat(file)).isFile() ? openAsBlob(file) : readFile(file);
}
