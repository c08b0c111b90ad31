import type { Command } from 'commander';
import { type DataDirOptions, dataDirOption, withDatabase } from '../open-database.ts';

export function addMigrateCommand(program: Command): void {
  program
    .command('migrate')
    .description("Bring the database's schema up to date. Servers also do so when they start")
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions) => {
      const names = await withDatabase(options, async (_database, migrated) => migrated);
      process.stdout.write(names.length > 0 ? `applied: ${names.join(', ')}\n` : 'the schema is up to date\n');
    });
}
