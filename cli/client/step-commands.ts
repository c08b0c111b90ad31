import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { isFault } from '../../clients/typescript/src/error.ts';
import type { Invoke } from '../../clients/typescript/src/generated/routes.ts';
import { type Child, type Client, Waiting, type Writes } from '../../clients/typescript/src/index.ts';
import { createInvoker } from '../../clients/typescript/src/requests/invoke.ts';
import { pauseBeforeRetry } from '../../clients/typescript/src/requests/send.ts';
import { DEFAULT_RETRIES, resolveSettings } from '../../clients/typescript/src/requests/settings.ts';
import { createSteps, type StepHolder, type Steps } from '../../clients/typescript/src/tasks/steps.ts';
import { decodeText } from '../../shared/manifests/decode-text.ts';
import { parseExactJson } from '../../shared/records/exact-json.ts';
import { isJsonText } from '../../shared/records/json-text.ts';
import { quote } from '../../shared/records/refusal.ts';
import { printOut } from '../terminal.ts';
import { readJsonItems } from './assignments.ts';
import { ownTask } from './fence.ts';
import {
  clientOptions,
  commaSeparated,
  type GatewayFlags,
  gatewayCommand,
  seconds,
  withClient,
} from './gateway-command.ts';
import { notice, print } from './output.ts';
import { childLines, stepLines } from './records/views.ts';

type StepFlags = GatewayFlags & { into?: string; evidence?: string; json?: boolean };
type ChildrenFlags = GatewayFlags & { name?: string; state?: Child['state']; fields?: string[] };

interface WaitFlags extends GatewayFlags {
  for?: string;
  timeout?: number;
  children?: string;
  fields?: string[];
  task?: string;
  returnFailed?: boolean;
}

const HAS_BEGUN_TO_WAIT = 4;

/** The commands for jobs that outlast their worker. */
export function addStepCommands(parent: Command): void {
  gatewayCommand(parent, 'step', 'Inside `task run`: run a command once, save what it prints, and print that', [
    'task step diagnose --into findings -- ./diagnose.sh',
  ])
    .usage('<name> [options] -- <command...>')
    .argument('<name>', "the step's name")
    .argument('<command...>', 'a program and its arguments. It is not run if the step is saved')
    .option('--json', 'what it prints is JSON, and not text')
    .option('--into <field>', 'also write the result to this field, in the same commit')
    .option('--evidence <text>', 'what that value rests on')
    .action((name: string, command: [string, ...string[]], flags: StepFlags) =>
      withSteps(flags, async (steps) => {
        const { into, evidence, json = false } = flags;
        const value = await steps.step(name, () => resultOf(command, json), { into, evidence });
        await printValue(flags, value, json);
      }),
    );

  gatewayCommand(
    parent,
    'wait',
    `Inside \`task run\`: give the task up until something has happened. Exits with ${HAS_BEGUN_TO_WAIT} if it has not yet`,
    [
      'task wait cool-off --timeout 1h || exit',
      'task wait reply --for feedback --timeout 72h || exit',
      'task wait ask --children questions --fields answer -o json < questions.json || exit',
    ],
  )
    .argument('<name>', "the wait's name")
    .option('--for <field>', 'wait until this field has a value, and print it')
    .option('--timeout <duration>', 'wait at most this long, or with no --for exactly this long', seconds)
    .addOption(
      new Option(
        '--children <class>',
        'create a record for each JSON object on standard input, wait for their tasks, and list them',
      ).conflicts(['for', 'timeout']),
    )
    .option('--task <task>', "the children's task (default: the only one of their class)")
    .option('--fields <a,b>', 'show these fields of the children', commaSeparated)
    .option('--return-failed', 'list the children that are not done too, instead of exiting with 1')
    .action((name: string, flags: WaitFlags) => withSteps(flags, (steps) => wait(steps, name, flags)));

  gatewayCommand(parent, 'steps <class> <id> <task>', "List a task's saved steps, oldest first", [
    'task steps requests r-1 research',
  ]).action((className: string, id: string, task: string, flags: GatewayFlags) =>
    withClient(flags, async (client) => {
      const saved = await client.class(className).listSteps(id, task);
      await print(flags.output, saved, () => stepLines(saved.steps));
    }),
  );

  gatewayCommand(parent, 'children <class> <id> <task>', "List a task's children, in the order of their creation", [
    'task children requests r-1 research --fields answer',
  ])
    .option('--name <name>', 'only those of this call')
    .option('--state <state>', 'only those in this state, such as failed')
    .option('--fields <a,b>', 'also show these fields of each', commaSeparated)
    .action((className: string, id: string, task: string, flags: ChildrenFlags) =>
      withClient(flags, async (client) => {
        const { name, state, fields } = flags;
        const children: Child[] = [];
        for (let cursor: string | null | undefined; cursor !== null; ) {
          const page = await client.class(className).listChildren(id, task, { name, state, fields, cursor });
          children.push(...page.children);
          cursor = page.next_cursor;
        }
        await printChildren(flags, children);
      }),
    );
}

async function wait(steps: Steps, name: string, flags: WaitFlags): Promise<void> {
  const { timeout, fields, task, returnFailed } = flags;
  if (flags.children !== undefined) {
    const values = (await readJsonItems('-', 'children')) as Writes[];
    if (values.some((each) => typeof each !== 'object' || each === null)) {
      throw new Error('--children reads an object of values for each child, such as [{"text": "Why?"}]');
    }
    return printChildren(flags, await steps.children(name, flags.children, values, { fields, task, returnFailed }));
  }
  if (fields || task || returnFailed) throw new Error('--fields, --task and --return-failed are for --children');
  if (flags.for !== undefined) {
    const value = await steps.waitFor(flags.for, { name, timeout });
    if (value !== undefined) await printValue(flags, value, false);
  } else if (timeout !== undefined) await steps.sleep(name, timeout);
  else throw new Error('say what to wait for: --for, --timeout or --children');
}

/** Each of these commands is a process of its own, so it reads the saved steps that a claim would have brought. */
function withSteps(flags: GatewayFlags, use: (steps: Steps) => Promise<void>): Promise<void> {
  const { className, ...fence } = ownTask();
  return withClient(flags, async (client: Client) => {
    const records = client.class(className);
    const invoke = createInvoker(resolveSettings(clientOptions(flags)), className);
    const holder: StepHolder = {
      // The runner stops a command that has lost its lease, and the gateway refuses its changes.
      throwUnlessHeld() {},
      read: invoke,
      save: (operation, given, options = {}) => despiteFaults(invoke, operation, given, options),
      async wait(until) {
        await records.release(fence.id, fence.field, fence.version, { until });
        throw new Waiting(fence.version);
      },
    };
    const { steps: saved } = await records.listSteps(fence.id, fence.field);
    try {
      await use(createSteps(holder, fence, Object.fromEntries(saved.map(({ name, value }) => [name, value]))).steps);
    } catch (error) {
      if (!(error instanceof Waiting)) throw error;
      notice('The task is waiting. Exit now: the command is run again when the wait is over.');
      process.exitCode = HAS_BEGUN_TO_WAIT;
    }
  });
}

/** The runner goes on renewing, so a fault that repeats has to end here. */
async function despiteFaults<Answer>(invoke: Invoke, ...call: Parameters<Invoke>): Promise<Answer> {
  for (let faults = 0; ; faults++) {
    try {
      return await invoke(...call);
    } catch (error) {
      if (!isFault(error) || faults >= DEFAULT_RETRIES) throw error;
      await pauseBeforeRetry(faults, error);
    }
  }
}

/** What a command prints, without its last line end. */
async function resultOf([program, ...args]: [string, ...string[]], isJson: boolean): Promise<unknown> {
  const child = spawn(program, args, { stdio: ['inherit', 'pipe', 'inherit'] });
  const [output, [code, signal]] = await Promise.all([buffer(child.stdout), once(child, 'close')]);
  if (code !== 0)
    throw new Error(`${program} ${signal ? `was ended by ${signal}` : `exited with ${code}`}, so nothing is saved`);
  const { text, damaged } = decodeText(output);
  if (damaged) throw new Error(`what ${program} printed is not text in UTF-8 or UTF-16`);
  if (!isJson) return text.replace(/\n$/, '');
  if (!isJsonText(text)) throw new Error(`what ${program} printed is not JSON: ${quote(text)}`);
  return parseExactJson(text, ['value']);
}

/** A script gets text exactly as it was saved. Only a terminal needs its controls escaped. */
async function printValue({ output }: GatewayFlags, value: unknown, asJson: boolean): Promise<void> {
  if (output !== 'table') return print(output, { value }, () => []);
  const text = typeof value === 'string' && !asJson ? value : JSON.stringify(value);
  if (process.stdout.isTTY) printOut(text);
  else process.stdout.write(`${text}\n`);
}

function printChildren({ output, fields }: GatewayFlags & { fields?: string[] }, children: Child[]): Promise<void> {
  return print(output, { children }, () => childLines(children, fields));
}
