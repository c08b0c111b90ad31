import type { Command } from 'commander';
import { printError, printOut } from '../terminal.ts';

export function addValidateCommand(program: Command): void {
  program
    .command('validate')
    .description('Check class files offline, and report every error with its file, line and key path')
    .argument('<file...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--json', 'print the classes as the gateway would hold them, with defaults filled in')
    .action(async (files: string[], { json }: { json?: boolean }) => {
      const { loadClassFiles } = await import('../../shared/classes/load-class-files.ts');
      const { classes, errors, warnings } = await loadClassFiles(files);
      for (const warning of warnings) printError(`warning: ${warning}`);
      for (const error of errors) printError(error);
      if (errors.length > 0) process.exitCode = 1;
      else if (json) printOut(JSON.stringify(classes, null, 2));
      else for (const { name } of classes) printOut(`class ${name} is valid`);
    });
}
