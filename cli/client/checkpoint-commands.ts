import type { Command } from 'commander';
import type { Checkpoint, Premise } from '../../clients/typescript/src/index.ts';
import { collectVersion, readAssignments } from './assignments.ts';
import { withFence } from './fence.ts';
import { collect, type GatewayFlags, gatewayCommand, idempotencyOption, withClient } from './gateway-command.ts';
import { notice, plain, print, span } from './output.ts';

type SaveFlags = GatewayFlags & { fromFile?: string[]; premise?: Premise[]; idempotencyKey?: string };

export function addCheckpointCommands(program: Command): void {
  const parent = program
    .command('checkpoint')
    .alias('checkpoints')
    .description('Save and read the notes that a role leaves for its successor');

  gatewayCommand(
    parent,
    'save <class> <id> <role> [section=text...]',
    "Save a role's checkpoint, with every section that the class names",
    [
      "checkpoint save incidents inc-1 fixer goal='restore checkout' decisions='roll back' open_questions= --from-file progress=notes.md",
    ],
  )
    .option(
      '--from-file <section=path>',
      'take a section from a file, or from standard input for - (repeatable)',
      collect,
    )
    .option(
      '--premise <field=version>',
      'save only if this field is still at this version (repeatable)',
      collectVersion,
    )
    .addOption(idempotencyOption())
    .action((className: string, id: string, role: string, texts: string[], flags: SaveFlags) =>
      withClient(flags, async (client) => {
        const given = await readAssignments(texts, flags.fromFile);
        const sections = Object.fromEntries(given.map(({ name, text }) => [name, text]));
        if (Object.keys(sections).length < given.length) throw new Error('a section is given twice');
        const options = { premises: withFence(className, id, flags.premise), idempotency_key: flags.idempotencyKey };
        const saved = await client.class(className).checkpoint(id, role, sections, options);
        await print(flags.output, saved, () => [plain(`checkpoint of ${role} saved on ${className}/${id}`)]);
      }),
    );

  gatewayCommand(parent, 'get <class> <id> [role]', "Show one role's checkpoint, or all of a record's", [
    'checkpoint get incidents inc-1 fixer',
  ])
    .option('--archived', 'read an expired record from the archive')
    .action((className: string, id: string, role: string | undefined, flags: GatewayFlags & { archived?: boolean }) =>
      withClient(flags, async (client) => {
        const { checkpoints } = await client.class(className).get(id, { archived: flags.archived });
        const saved = Object.entries(checkpoints as Record<string, Checkpoint>).filter(
          ([name]) => name === (role ?? name),
        );
        if (saved.length === 0 && role !== undefined)
          throw new Error(`${className}/${id} has no checkpoint of ${role}`);
        if (saved.length === 0) notice('No checkpoints found.');
        await print(flags.output, role === undefined ? { checkpoints } : saved[0]?.[1], () =>
          saved.flatMap(checkpointLines),
        );
      }),
    );
}

function checkpointLines([role, { by, at, sections, omitted }]: [string, Checkpoint]): string[] {
  const body = Object.entries(sections ?? {}).flatMap(([name, text]) => [
    `  ${name}:`,
    ...(text.trimEnd() || '<empty>').split('\n').map((line) => `    ${line}`),
  ]);
  const why = omitted ? 'the record is too large for one reply' : 'you cannot read every field that this role can';
  const hidden = sections ? [] : [`  Its text is not shown, because ${why}.`];
  return [`${role}, saved by ${by} ${span(at)} ago`, ...body, ...hidden].map(plain);
}
