import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  type Client,
  type ClientOptions,
  createClient,
  type ErrorCode,
  SlateplaneError,
} from '../../clients/typescript/src/index.ts';
import { parseDuration } from '../../shared/duration.ts';
import { serverOption } from '../server-option.ts';
import { printError } from '../terminal.ts';
import { type Format, plain, showValue } from './output.ts';

export interface GatewayFlags {
  url?: string;
  tokenFile?: string;
  worker?: string;
  output: Format;
  /** No flag sets these. */
  retries?: number;
  token?: ClientOptions['token'];
}

/** The gateway's messages speak of a request's keys. A hint names the flag. */
type Hints = Partial<Record<ErrorCode, string>>;

export const HINTS: Hints = {
  CURSOR_EXPIRED: 'Leave out --cursor to start at the oldest event, or give --cursor now.',
  EVIDENCE_REQUIRED: 'Give it with --evidence.',
  LEASE_LOST: 'If you claimed it with --worker, give the same name here.',
  UNAUTHENTICATED: 'The token comes from --token-file, SLATEPLANE_TOKEN or SLATEPLANE_TOKEN_FILE.',
  UNREACHABLE: 'Name another with --url or SLATEPLANE_URL.',
};
const CONNECTION = 'Connection (or set the token itself in SLATEPLANE_TOKEN):';

/** A subcommand with the flags that say which gateway to call, and as whom. */
export function connectedCommand(parent: Command, usage: string, description: string, first?: Option): Command {
  const options = [
    serverOption('--url <url>', 'the gateway').default('http://127.0.0.1:8080'),
    // With no .env(), so that the flag can win over SLATEPLANE_TOKEN where the variable would clash with it.
    new Option('--token-file <file>', 'a file that holds the token (env: SLATEPLANE_TOKEN_FILE)'),
    serverOption('--worker <name>', 'tells apart workers that share an identity'),
  ];
  const command = parent
    .command(usage)
    .description(description)
    .showHelpAfterError('Add --help for usage and examples.');
  if (first) command.addOption(first);
  for (const option of options) command.addOption(option.helpGroup(CONNECTION));
  return command;
}

/** The same, for a command that prints a reply. */
export function gatewayCommand(parent: Command, usage: string, description: string, examples: string[] = []): Command {
  const output = new Option('-o, --output <format>', 'how to print')
    .choices(['table', 'json', 'yaml'])
    .default('table');
  return withExamples(connectedCommand(parent, usage, description, output), examples);
}

/** The flags that say which records a read is about. */
export function withSourceFlags(command: Command): Command {
  return command
    .option('--archived', 'read expired records from the archive')
    .option('-n, --namespace <namespace>', 'read the records of a class that was deleted from this namespace');
}

export function withExamples(command: Command, examples: string[]): Command {
  if (examples.length === 0) return command;
  return command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  slateplane ${line}`).join('\n')}`);
}

export function clientOptions({ url, token, tokenFile, worker, retries }: Omit<GatewayFlags, 'output'>): ClientOptions {
  // A person would rather hear at once that the gateway is down. A command of `task run` waits while its lease is
  // live, since the runner stops it after that.
  const usual = process.env.SLATEPLANE_FENCE && url === process.env.SLATEPLANE_URL ? Infinity : 2;
  return { url: url || undefined, token, tokenFile, worker, retries: retries ?? usual };
}

/** Runs `use`, and reports a refusal in the format that was asked for. */
export async function withClient(
  flags: GatewayFlags,
  use: (client: Client) => Promise<void>,
  hints: Hints = {},
): Promise<void> {
  // The reader has had enough, as with `| head`.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  try {
    await use(createClient(clientOptions(flags)));
  } catch (error) {
    if (!(error instanceof SlateplaneError)) throw error;
    printError(flags.output === 'json' ? JSON.stringify(error) : explain(error, { ...HINTS, ...hints }));
    process.exitCode = 1;
  }
}

function explain({ code, message, details }: SlateplaneError, hints: Hints): string {
  const moved = (details.stale ?? []).map(({ field, version, value, by }) => {
    const content = value === undefined ? '' : `: ${showValue(value, 200)}`;
    return `  ${field} is at version ${version}${by ? `, by ${by}` : ''}${content}`;
  });
  const call = details.index === undefined ? '' : `call ${details.index}: `;
  const hint = details.state === 'cancelled' ? undefined : hints[code];
  return [`slateplane: ${call}${code}: ${message}`, ...moved, ...(hint ? [hint] : [])].map(plain).join('\n');
}

export function seconds(text: string): number {
  const parsed = parseDuration(text, { allowZero: true });
  if (!parsed.ok) throw new InvalidArgumentError(`${parsed.problem}.`);
  return parsed.seconds;
}

export function collect(item: string, earlier: string[] = []): string[] {
  return [...earlier, item];
}

export function commaSeparated(text: string): string[] {
  return text
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
}

export function idempotencyOption(): Option {
  return new Option('--idempotency-key <key>', 'running the command again with this key changes nothing');
}
