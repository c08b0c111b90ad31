import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ClassClient, Premise, Write } from '../../clients/typescript/src/index.ts';
import { collectVersion, readAssignments, typedValues } from './assignments.ts';
import { collect } from './gateway-command.ts';

export interface WriteFlags {
  fromFile?: string[];
  unset?: string[];
  add?: Write[];
  expect?: Premise[];
  premise?: Premise[];
  overwrite?: boolean;
}

export const CONFLICT_HINT = 'Give the current versions with --expect and --premise, or use --overwrite.';

export function fromFileOption(): Option {
  const description = 'take a value from a file, or from standard input for - (repeatable)';
  return new Option('--from-file <field=path>', description).argParser(collect);
}

export function addOption(): Option {
  return new Option('--add <field=number>', 'add to a counter (repeatable)').argParser(collectAdd);
}

function collectAdd(argument: string, earlier: Write[] = []): Write[] {
  const [, field, amount] = /^(.+)=(\d+)$/s.exec(argument) ?? [];
  if (field === undefined) throw new InvalidArgumentError('Expected field=number, such as spent=120.');
  return [...earlier, { field, add: Number(amount) }];
}

/** The flags of a command that writes to a record that exists. */
export function withWriteFlags(command: Command): Command {
  command
    .addOption(fromFileOption())
    .addOption(addOption())
    .option('--unset <field>', "remove a field's value (repeatable)", collect);
  return withVersionFlags(command);
}

/** The flags that say which versions a write replaces, and relies on. */
export function withVersionFlags(command: Command): Command {
  // A second run would read other versions, and so be another request.
  const overwrite = new Option('--overwrite', 'replace whatever is there, in the fields that have no --expect');
  return command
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
    .addOption(overwrite.conflicts('idempotencyKey'));
}

/** The writes that `field=value` arguments and the flags ask for. */
export async function readWrites(
  records: ClassClient,
  id: string,
  values: string[],
  flags: WriteFlags,
): Promise<Write[]> {
  const given: Write[] = [
    ...(await typedValues(records, await readAssignments(values, flags.fromFile))),
    ...(flags.unset ?? []).map((field) => ({ field, unset: true as const })),
    ...(flags.add ?? []),
  ];
  return withExpectedVersions(records, id, given, flags);
}

export async function withExpectedVersions(
  records: ClassClient,
  id: string,
  given: Write[],
  flags: WriteFlags,
): Promise<Write[]> {
  const expected = new Map(flags.expect?.map(({ field, version }) => [field, version]));
  const stray = [...expected.keys()].find((name) => !given.some(({ field }) => field === name));
  if (stray) throw new Error(`--expect names ${stray}, which is not being written: use --premise for that`);
  const current = flags.overwrite ? Object.entries((await records.get(id)).fields) : [];
  for (const [field, { version, entries }] of current) {
    if (!entries && !expected.has(field)) expected.set(field, version);
  }
  return given.map((write) => ({ ...write, expected_version: expected.get(write.field) }));
}
