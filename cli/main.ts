#!/usr/bin/env node
import { messageOf } from '../shared/message-of.ts';
import { program } from './program.ts';
import { printError } from './terminal.ts';

try {
  await program.parseAsync();
} catch (error) {
  printError(`slateplane: ${messageOf(error)}`);
  process.exit(1);
}
