import { type Command, Option } from 'commander';
import { durationSeconds, serverOption } from '../../server-option.ts';
import { clientOptions, connectedCommand, type GatewayFlags, withExamples } from '../gateway-command.ts';

interface McpFlags extends GatewayFlags {
  class?: string;
  keepLeases: number;
}

export function addMcpCommand(program: Command): void {
  const command = connectedCommand(program, 'mcp', "Serve a gateway's MCP tools on standard input and output")
    // With no variable, since `task run` sets SLATEPLANE_CLASS for another purpose.
    .addOption(new Option('--class <name>', 'offer the typed tools of this class'))
    .addOption(
      serverOption('--keep-leases <duration>', "renew the model's leases for this long, and free them at exit")
        .argParser(durationSeconds)
        .default(0),
    )
    .action(async (flags: McpFlags) => {
      const { bridgeMcp } = await import('./bridge.ts');
      await bridgeMcp({ ...clientOptions(flags), className: flags.class, keepSeconds: flags.keepLeases });
    });
  withExamples(command, ['mcp --class incident --keep-leases 30m']);
}
