import type { Command } from 'commander';
import type { Client } from '../../../clients/typescript/src/index.ts';
import { readAssignments, typedValues } from '../assignments.ts';
import { withFence } from '../fence.ts';
import { type GatewayFlags, gatewayCommand, idempotencyOption, withClient } from '../gateway-command.ts';
import { plain, print, table } from '../output.ts';
import {
  addOption,
  CONFLICT_HINT,
  fromFileOption,
  readWrites,
  type WriteFlags,
  withWriteFlags,
} from '../write-flags.ts';
import { addRecordBatch } from './batch.ts';

interface ChangeFlags extends GatewayFlags, WriteFlags {
  evidence?: string;
  idempotencyKey?: string;
  archived?: boolean;
}

export function addRecordChanges(parent: Command): void {
  const changeCommand = (name: string, description: string, examples: string[]): Command =>
    gatewayCommand(parent, name, description, examples)
      .argument('<class>', "the class's name")
      .argument('<id>', "the record's id")
      .argument('[field=value...]', 'text for a string or append field, JSON for others; field:=value is always JSON')
      .option('--evidence <text>', 'what the values rest on')
      .addOption(idempotencyOption());

  changeCommand('create', 'Create a record', ['record create incidents inc-1 status=open severity=2'])
    .addOption(fromFileOption())
    .addOption(addOption())
    .action((className: string, id: string, values: string[], flags: ChangeFlags) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const writes = await typedValues(records, await readAssignments(values, flags.fromFile));
        const record = await records.create(id, [...writes, ...(flags.add ?? [])], {
          evidence: flags.evidence,
          idempotency_key: flags.idempotencyKey,
        });
        await print(flags.output, record, () => [plain(`${className}/${id} created`)]);
      }),
    );

  const write = changeCommand('write', 'Write fields of a record: all of them, or none', [
    'record write incidents inc-1 status=mitigating --expect status=2',
    "record write incidents inc-1 root_cause='bad deploy' --evidence 'rollback fixed it' --premise severity=3",
    `record write incidents inc-1 findings:='{"p99_ms": 900}'`,
    'record write incidents inc-1 --unset summary',
    'record write requests req-1 --add spent=120',
  ]);
  withWriteFlags(write).action((className: string, id: string, values: string[], flags: ChangeFlags) => {
    const run = async (client: Client): Promise<void> => {
      const records = client.class(className);
      const writes = await readWrites(records, id, values, flags);
      if (writes.length === 0) throw new Error('nothing to write: give at least one field=value, --add or --unset');
      const written = await records.write(id, writes, {
        evidence: flags.evidence,
        premises: withFence(className, id, flags.premise),
        idempotency_key: flags.idempotencyKey,
      });
      const rows = Object.entries(written.versions).map(([field, version]) => [field, String(version)]);
      await print(flags.output, written, () => table([['FIELD', 'VERSION'], ...rows]));
    };
    return withClient(flags, run, { CONFLICT: CONFLICT_HINT });
  });

  gatewayCommand(parent, 'delete <class> <id>', 'Erase a record and its history, for good', [
    'record delete incidents inc-1',
  ])
    .option('--archived', "erase the id's archived records, and not the live one")
    .addOption(idempotencyOption())
    .action((className: string, id: string, flags: ChangeFlags) => {
      const run = async (client: Client): Promise<void> => {
        await client.class(className).delete(id, { archived: flags.archived, idempotency_key: flags.idempotencyKey });
        await print(flags.output, { id, deleted: true }, () => [plain(`${className}/${id} deleted`)]);
      };
      return withClient(flags, run, { HELD: 'To end the lease now, use `slateplane task cancel`.' });
    });

  addRecordBatch(parent);
}
