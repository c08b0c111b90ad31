import { type Command, Option } from 'commander';
import { type Format, print, table } from '../client/output.ts';
import { type DataDirOptions, dataDirOption, withDatabase } from '../open-database.ts';

const issuers = () => import('../../shared/identity/issuers.ts');

export function addIssuerCommand(program: Command): void {
  const issuer = program.command('issuer').description('Manage the OIDC issuers whose tokens the gateway accepts');

  issuer
    .command('add')
    .description("Accept an issuer's tokens as the identities oidc:NAME/SUBJECT")
    .argument('<name>')
    .requiredOption('--url <url>', 'exactly as in the "iss" claim of its tokens')
    .requiredOption('--audience <audience>', 'what the "aud" claim must be or include')
    .addOption(dataDirOption())
    .action(async (name: string, options: DataDirOptions & { url: string; audience: string }) => {
      const { addIssuer } = await issuers();
      const { url, audience } = options;
      const { warning } = await withDatabase(options, (database) => addIssuer(database, { name, url, audience }));
      if (warning) process.stderr.write(`warning: ${warning}\n`);
      process.stdout.write(`tokens of ${url} are accepted as oidc:${name}/<subject>\n`);
    });

  issuer
    .command('list')
    .description('List the issuers')
    .addOption(new Option('-o, --output <format>').choices(['table', 'json']).default('table'))
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions & { output: Format }) => {
      const all = await withDatabase(options, (await issuers()).listIssuers);
      const rows = all.map(({ name, url, audience }) => [name, url, audience]);
      await print(options.output, all, () => table([['NAME', 'URL', 'AUDIENCE'], ...rows]));
    });

  issuer
    .command('remove')
    .description('Remove an issuer. No gateway accepts its tokens from the moment this returns')
    .argument('<name>')
    .addOption(dataDirOption())
    .action(async (name: string, options: DataDirOptions) => {
      const { removeIssuer } = await issuers();
      await withDatabase(options, (database) => removeIssuer(database, name));
      process.stdout.write(`issuer ${name} removed\n`);
    });
}
