import type { Command, Option } from 'commander';
import { program } from '../../cli/program.ts';
import { blocks, code, codeList, prose, table } from './markdown.ts';

/** A flag that this many commands have in the same words is described once. */
const COMMON_FROM = 10;

const help = program.createHelp();

const nameOf = (command: Command): string => `${command.parent ? nameOf(command.parent) : ''} ${command.name()}`.trim();
const commandsOf = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(commandsOf) : [command];
const flagsOf = (command: Command): Option[] => command.options.filter(({ hidden }) => !hidden);
const rowOf = (option: Option): string[] => [code(option.flags), prose(help.optionDescription(option))];

/** Commander gives a command's examples only by printing them. */
function examplesOf(command: Command): string {
  let printed = '';
  command.configureOutput({ writeOut: (text) => (printed += text) }).outputHelp();
  const examples = printed.split('\nExamples:\n')[1];
  return examples ? `\`\`\`sh\n${examples.replace(/^ {2}/gm, '').trim()}\n\`\`\`` : '';
}

export function commandsPage(): string {
  const commands = commandsOf(program);
  const allRows = commands.flatMap(flagsOf).map(rowOf);
  const isCommon = (row: string[]): boolean => allRows.filter((each) => `${each}` === `${row}`).length >= COMMON_FROM;
  const commonRows = new Map(allRows.filter(isCommon).map((row) => [`${row}`, row]));

  function section(command: Command): string {
    const common = flagsOf(command).filter((option) => isCommon(rowOf(option)));
    const own = flagsOf(command).filter((option) => !common.includes(option));
    const described = command.registeredArguments.filter(({ description }) => description);
    return blocks(
      `## ${nameOf(command)}`,
      code(help.commandUsage(command)),
      prose(command.description()),
      table(
        ['Argument', 'Meaning'],
        [...described.map((each) => [code(each.name()), prose(help.argumentDescription(each))]), ...own.map(rowOf)],
      ),
      common.length > 0
        ? `It takes the [common flags](#common-flags) ${codeList(common.map(({ long }) => `${long}`))}.`
        : '',
      examplesOf(command),
    );
  }

  const link = (name: string): string => `[${name.replace(`${program.name()} `, '')}](#${name.replaceAll(' ', '-')})`;
  return blocks(
    '# Commands',
    'Each command prints its own part of this page with `--help`. [The guide](../contexts/cli.md) says how to install and connect.',
    program.commands.map((group) => `- ${commandsOf(group).map(nameOf).map(link).join(', ')}`).join('\n'),
    '## Common flags',
    table(['Flag', 'Meaning'], [...commonRows.values()]),
    commands.map(section),
  );
}
