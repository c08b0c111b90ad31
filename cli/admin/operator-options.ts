import { userInfo } from 'node:os';
import { type Command, Option } from 'commander';

/** The flags of a command that writes to the audit log. */
export function withOperatorOptions(command: Command): Command {
  return command
    .option('--reason <text>', 'why, for the audit log and the history')
    .addOption(new Option('--operator <name>', 'who you are').default(userName(), 'your user name'));
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return `uid-${process.getuid?.()}`;
  }
}
