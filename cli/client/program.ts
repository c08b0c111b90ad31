import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { rootCommand } from '../root-command.ts';
import { addClientCommands } from './commands.ts';

// V8 would optimise the WebAssembly of fetch's parser, and a process cannot end until that is done.
setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');

/** Only the commands that call a gateway. */
export const program: Command = rootCommand();
addClientCommands(program);
