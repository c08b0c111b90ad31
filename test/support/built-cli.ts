import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { eventually } from './eventually.ts';

const CHECKOUT = join(import.meta.dirname, '../..');

/** Node takes as long to load a bundle of certificates as most commands take to run. */
export const NOT_INHERITED = { DATABASE_URL: '', NODE_EXTRA_CA_CERTS: '' };

export interface CliOptions {
  env?: Record<string, string>;
  input?: string | Uint8Array;
  cwd?: string;
  /** The folder whose dist/ to run, such as a `releasedBuild()`. Default: this checkout. */
  build?: string;
}

/** Starts the built `slateplane` command. */
export function spawnCli(args: string[], { env, input, cwd, build = CHECKOUT }: CliOptions = {}) {
  const main = join(build, 'dist/cli/main.js');
  const child = spawn(process.execPath, [main, ...args], { cwd, env: { ...process.env, ...NOT_INHERITED, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));
  return { child, output, exited };
}

export function runCli(args: string[], options?: CliOptions) {
  return spawnCli(args, options).exited;
}

/** Starts `serve` or `worker` on a free port, and waits until it listens. */
export async function startServer(args: string[], options?: CliOptions) {
  const { child, output, exited } = spawnCli([...args, ...(args.includes('--port') ? [] : ['--port', '0'])], options);
  const url = await eventually(
    () => {
      const found = /"message":"listening","url":"([^"]+)"/.exec(output.stderr)?.[1];
      if (!found && child.exitCode === null) throw new Error(`It does not listen yet:\n${output.stderr}`);
      return found;
    },
    { timeout: 120_000, interval: 20 },
  );
  if (!url) throw new Error(`It ended before it listened:\n${(await exited).stderr}`);
  return {
    url,
    output,
    child,
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}
