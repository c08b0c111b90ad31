import { type Command, InvalidArgumentError } from 'commander';
import type { Operator } from '../../shared/store/admin/audit.ts';
import type { ExportOptions } from '../../shared/store/exports/export-database.ts';
import { collect } from '../client/gateway-command.ts';
import { type DataDirOptions, refuseMissingDatabase, withDatabase } from '../open-database.ts';
import { openInput } from '../open-input.ts';
import { megabytes, printError, printOut, showProgress } from '../terminal.ts';

type ExportFlags = DataDirOptions & Operator & Pick<ExportOptions, 'where'> & { class?: string[] };

export function addExportCommands(audited: (usage: string, description: string) => Command): void {
  audited('export', 'Write the database as it is at one moment to standard output, as JSON lines')
    .option('--class <name>', 'only this class, and no keys or issuers (repeatable)', collect)
    .option(
      '--where <field=value>',
      'only the records with this value, in the classes that have the field (repeatable)',
      collectValue,
    )
    .action(runExport);

  audited('import <file>', 'Take all of an export, or nothing. - is standard input').action(
    async (file: string, flags: DataDirOptions & Operator) => {
      const { importDatabase } = await import('../../shared/store/exports/import-database.ts');
      const source = await openInput(file);
      const report = await withDatabase(flags, (database) => importDatabase(database, source, flags));
      printOut(`records imported: ${report.records}; classes: ${report.classes.join(', ') || 'none'}`);
      if (report.left_credentials) {
        printError(
          "warning: the file's keys and issuers were left out, since they could get roles in this database's other classes",
        );
      }
    },
  );
}

async function runExport(flags: ExportFlags): Promise<void> {
  if (process.stdout.isTTY)
    throw new Error('redirect the export to a file, as in: slateplane admin export > backup.jsonl');
  refuseMissingDatabase(flags);
  const { exportDatabase } = await import('../../shared/store/exports/export-database.ts');
  let bytes = 0;
  // Each write is told of the error too.
  process.stdout.on('error', () => {});
  function write(lines: string): Promise<void> {
    bytes += Buffer.byteLength(lines);
    showProgress(`Wrote ${megabytes(bytes)}`);
    return new Promise((resolve, reject) =>
      process.stdout.write(lines, (error) => (error ? reject(error) : resolve())),
    );
  }
  const options = { ...flags, classes: flags.class, write };
  const report = await withDatabase(flags, (database) => exportDatabase(database, options)).finally(() =>
    showProgress(''),
  );
  printError(`records exported: ${report.records}; classes: ${report.classes}`);
  if (report.cut_trees > 0) {
    const effect =
      'After an import those count as deleted, so open children are cancelled and their parents find them missing';
    printError(`warning: the filter leaves out a parent or a child of ${report.cut_trees} record(s). ${effect}`);
  }
}

function collectValue(argument: string, earlier: ExportOptions['where'] = []): ExportOptions['where'] {
  const [, field, text = ''] = /^([^=<>!~]+)=(.*)$/s.exec(argument) ?? [];
  if (field === undefined) throw new InvalidArgumentError('Expected field=value, such as customer=acme.');
  return [...earlier, { field, text }];
}
