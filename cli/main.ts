#!/usr/bin/env node
import { messageOf } from '../shared/message-of.ts';
import { printError } from './terminal.ts';

// Jobs run these again and again, so they start without the code of the servers and of the tenants' commands.
const isCalledByJobs = ['record', 'task', 'checkpoint'].includes(process.argv[2] ?? '');
const { program } = isCalledByJobs ? await import('./client/program.ts') : await import('./program.ts');

try {
  await program.parseAsync();
} catch (error) {
  printError(`slateplane: ${messageOf(error)}`);
  process.exit(1);
}
