import type { Command } from 'commander';
import { type DataDirOptions, dataDirOption, withDatabase } from '../open-database.ts';
import { printOut } from '../terminal.ts';

export function addMigrateCommand(program: Command): void {
  program
    .command('migrate')
    .description("Bring the database's schema up to date. Servers also do so when they start")
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions) => {
      const names = await withDatabase(options, async (_database, migrated) => migrated);
      printOut(names.length > 0 ? `applied: ${names.join(', ')}` : 'the schema is up to date');
    });
}
