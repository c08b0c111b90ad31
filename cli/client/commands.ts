import type { Command } from 'commander';
import { addCheckpointCommands } from './checkpoint-commands.ts';
import { addClassCommands } from './class-commands.ts';
import { addFileCommands } from './file-commands.ts';
import { type GatewayFlags, gatewayCommand, withClient } from './gateway-command.ts';
import { addMcpCommand } from './mcp/command.ts';
import { print, showList, table } from './output.ts';
import { addRecordChanges } from './records/changes.ts';
import { addRecordImport } from './records/import.ts';
import { addRecordReads } from './records/reads.ts';
import { addTaskCommands } from './task-commands.ts';

/** The commands that call a gateway. */
export function addClientCommands(program: Command): void {
  addClassCommands(program);
  const record = program.command('record').alias('records').description('Create, read and write records');
  addRecordReads(record);
  addRecordChanges(record);
  addFileCommands(record);
  addRecordImport(record);
  addTaskCommands(program);
  addCheckpointCommands(program);

  gatewayCommand(program, 'whoami', 'Show who the gateway takes you for, and your roles').action(
    (flags: GatewayFlags) =>
      withClient(flags, async (client) => {
        const caller = await client.whoami();
        const roles = Object.entries(caller.roles).flatMap(([name, held]) => held.map((role) => `${name}/${role}`));
        await print(flags.output, caller, () =>
          table([
            ['IDENTITY', 'STRENGTH', 'ROLES'],
            [caller.identity, caller.strength, showList(roles)],
          ]),
        );
      }),
  );

  addMcpCommand(program);
}
