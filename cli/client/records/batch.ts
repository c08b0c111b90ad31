import type { Command } from 'commander';
import type { BatchCall } from '../../../clients/typescript/src/index.ts';
import { toPremises } from '../../../clients/typescript/src/values/encode.ts';
import { readJsonItems } from '../assignments.ts';
import { withFence } from '../fence.ts';
import { type GatewayFlags, gatewayCommand, idempotencyOption, withClient } from '../gateway-command.ts';
import { print, table } from '../output.ts';

type BatchFlags = GatewayFlags & { atomic?: boolean; idempotencyKey?: string };

export function addRecordBatch(parent: Command): void {
  gatewayCommand(parent, 'batch', 'Make up to 256 calls in one request. Exits with 1 if any is refused', [
    'record batch incidents plan.json --atomic',
    `record batch incidents - <<< '{"operation": "create_record", "id": "inc-2", "writes": {"severity": 2}}'`,
  ])
    .argument('<class>', "the class's name")
    .argument('<file>', 'a JSON array of calls, or one call on each line; - is standard input')
    .option('--atomic', 'commit all of them, or none')
    .addOption(idempotencyOption())
    .action((className: string, file: string, flags: BatchFlags) =>
      withClient(flags, async (client) => {
        const calls = checkedCalls(await readJsonItems(file, 'calls')).map((call) => fenced(className, call));
        const options = { atomic: flags.atomic, idempotency_key: flags.idempotencyKey };
        const results = await client.class(className).batch(calls, options);
        const rows = calls.map((call, index) => {
          const error = results[index]?.error;
          const id = 'id' in call ? String(call.id) : '';
          return [String(index), call.operation, id, error ? `${error.code}: ${error.message}` : 'ok'];
        });
        const reply = { results: results.map((result) => result.error?.toJSON() ?? result) };
        await print(flags.output, reply, () => table([['INDEX', 'OPERATION', 'ID', 'RESULT'], ...rows]));
        if (results.some(({ error }) => error)) process.exitCode = 1;
      }),
    );
}

function checkedCalls(calls: unknown[]): BatchCall[] {
  if (calls.length === 0) throw new Error('the file has no calls');
  const bad = calls.findIndex((call) => typeof (call as BatchCall | null)?.operation !== 'string');
  if (bad >= 0) throw new Error(`calls[${bad}] must be an object with an "operation", such as "create_record"`);
  return calls as BatchCall[];
}

function fenced(className: string, call: BatchCall): BatchCall {
  if (call.operation !== 'write' && call.operation !== 'checkpoint') return call;
  return { ...call, premises: withFence(className, call.id, toPremises(call.premises)) };
}
