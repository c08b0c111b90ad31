import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { createKey, listKeys, revokeKey } from '../../shared/identity/api-keys.ts';
import { decodeText } from '../../shared/manifests/decode-text.ts';
import { type Format, print, table } from '../client/output.ts';
import { type DataDirOptions, dataDirOption, withDatabase } from '../open-database.ts';
import { printError, printOut } from '../terminal.ts';

export function addKeyCommand(program: Command): void {
  const key = program.command('key').description('Manage API keys');

  key
    .command('create')
    .description('Make a key for the identity apikey:NAME, and print it. It cannot be shown again')
    .argument('<name>')
    .option('--from-stdin', 'register the key on standard input, which a secret manager made')
    .addOption(dataDirOption())
    .action(async (name: string, options: DataDirOptions & { fromStdin?: boolean }) => {
      const given = options.fromStdin ? decodeText(await buffer(process.stdin)).text.trim() : undefined;
      const created = await withDatabase(options, (database) => createKey(database, name, given));
      printError(`key ${created.id} is apikey:${name}`);
      if (given === undefined) printOut(created.key);
    });

  key
    .command('list')
    .description('List the keys, without their secrets')
    .addOption(new Option('-o, --output <format>').choices(['table', 'json']).default('table'))
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions & { output: Format }) => {
      const keys = await withDatabase(options, listKeys);
      const rows = keys.map(({ id, name, created_at: created, revoked_at: revoked }) => [
        id,
        name,
        created,
        revoked ?? '-',
      ]);
      await print(options.output, keys, () => table([['ID', 'NAME', 'CREATED', 'REVOKED'], ...rows]));
    });

  key
    .command('revoke')
    .description('Revoke a key. No gateway accepts it from the moment this returns')
    .argument('<id>', 'as "key list" shows it')
    .addOption(dataDirOption())
    .action(async (id: string, options: DataDirOptions) => {
      const name = await withDatabase(options, (database) => revokeKey(database, id));
      printOut(`key ${id} of apikey:${name} revoked`);
    });
}
