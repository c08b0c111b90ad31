import { type Command, Option } from 'commander';
import type { ClassClient, Client, Premise, Written } from '../../clients/typescript/src/index.ts';
import { collectVersion, readAssignments, typedValues } from './assignments.ts';
import { withFence } from './fence.ts';
import { collect, type GatewayFlags, gatewayCommand, idempotencyOption, withClient } from './gateway-command.ts';
import { plain, print, table } from './output.ts';

interface ChangeFlags extends GatewayFlags {
  fromFile?: string[];
  evidence?: string;
  idempotencyKey?: string;
}

interface WriteFlags extends ChangeFlags {
  expect?: Premise[];
  premise?: Premise[];
  overwrite?: boolean;
}

export function addRecordChanges(parent: Command): void {
  const changeCommand = (name: string, description: string, examples: string[]): Command =>
    gatewayCommand(parent, name, description, examples)
      .argument('<class>', "the class's name")
      .argument('<id>', "the record's id")
      .argument('[field=value...]', 'text for a string or append field, JSON for others; field:=value is always JSON')
      .option(
        '--from-file <field=path>',
        'take a value from a file, or from standard input for - (repeatable)',
        collect,
      )
      .option('--evidence <text>', 'what the values rest on')
      .addOption(idempotencyOption());

  changeCommand('create', 'Create a record', ['record create incidents inc-1 status=open severity=2']).action(
    (className: string, id: string, values: string[], flags: ChangeFlags) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const writes = await typedValues(records, await readAssignments(values, flags.fromFile));
        const record = await records.create(id, writes, {
          evidence: flags.evidence,
          idempotency_key: flags.idempotencyKey,
        });
        await print(flags.output, record, () => [plain(`${className}/${id} created`)]);
      }),
  );

  changeCommand('write', 'Write fields of a record: all of them, or none', [
    'record write incidents inc-1 status=mitigating --expect status=2',
    "record write incidents inc-1 root_cause='bad deploy' --evidence 'rollback fixed it' --premise severity=3",
    `record write incidents inc-1 findings:='{"p99_ms": 900}'`,
  ])
    .option(
      '--expect <field=version>',
      'the version being replaced; a versioned field that is set needs it (repeatable)',
      collectVersion,
    )
    .option(
      '--premise <field=version>',
      'write only if this field is still at this version; for a task, your fence (repeatable)',
      collectVersion,
    )
    .addOption(
      // A second run would read other versions, and so be another request.
      new Option('--overwrite', 'replace whatever is there, in the fields that have no --expect').conflicts(
        'idempotencyKey',
      ),
    )
    .action((className: string, id: string, values: string[], flags: WriteFlags) => {
      const run = async (client: Client): Promise<void> => {
        const written = await write(client.class(className), id, values, flags);
        const rows = Object.entries(written.versions).map(([field, version]) => [field, String(version)]);
        await print(flags.output, written, () => table([['FIELD', 'VERSION'], ...rows]));
      };
      return withClient(flags, run, {
        CONFLICT: 'Give the current versions with --expect and --premise, or use --overwrite.',
      });
    });
}

async function write(records: ClassClient, id: string, values: string[], flags: WriteFlags): Promise<Written> {
  const given = await typedValues(records, await readAssignments(values, flags.fromFile));
  if (given.length === 0) throw new Error('nothing to write: give at least one field=value');
  const expected = new Map(flags.expect?.map(({ field, version }) => [field, version]));
  const stray = [...expected.keys()].find((name) => !given.some(({ field }) => field === name));
  if (stray) throw new Error(`--expect names ${stray}, which is not being written: use --premise for that`);
  const current = flags.overwrite ? Object.entries((await records.get(id)).fields) : [];
  for (const [field, { version, entries }] of current) {
    if (!entries && !expected.has(field)) expected.set(field, version);
  }

  const writes = given.map((write) => ({ ...write, expected_version: expected.get(write.field) }));
  const options = {
    evidence: flags.evidence,
    premises: withFence(records.name, id, flags.premise),
    idempotency_key: flags.idempotencyKey,
  };
  return records.write(id, writes, options);
}
