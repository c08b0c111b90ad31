import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { type RunOptions, runProgram } from './cluster/run-program.ts';
import { projectRoot, toolsDir } from './cluster/tools.ts';

const readPage = (page: string) => readFileSync(join(projectRoot, 'docs', page), 'utf8');

const blocksIn = (text: string, language: string) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'))].map(([, code]) => code);

/** The code blocks of docs/`page` in this language. */
export const blocksOf = (page: string, language: string) => blocksIn(readPage(page), language);

/** The `sh` blocks between a heading of docs/`page` and the next heading. */
export function commandsUnder(page: string, heading: string) {
  const section =
    readPage(page)
      .split(/^##+ /m)
      .find((part) => part.startsWith(`${heading}\n`)) ?? '';
  const blocks = blocksIn(section, 'sh');
  if (blocks.length === 0) throw new Error(`docs/${page} has no commands under "${heading}"`);
  return blocks.join('\n');
}

export interface TerminalOptions {
  /** Put on PATH under these names. */
  programs?: Record<string, string>;
  variables?: NodeJS.ProcessEnv;
  /** Runs the shell, if that is not to happen on this machine's own network. */
  exec?: (command: string[], options: RunOptions) => Promise<string>;
}

const execHere = ([program, ...args]: string[], options: RunOptions) => runProgram(program, args, options);

/** A reader's terminal: an empty directory but for infra/, with `slateplane` on PATH. */
export function openTerminal({ programs = {}, variables, exec = execHere }: TerminalOptions = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'slateplane-docs-'));
  const bin = join(cwd, '.bin');
  mkdirSync(bin);
  symlinkSync(join(projectRoot, 'infra'), join(cwd, 'infra'));
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  const main = join(projectRoot, 'dist/cli/main.js');
  writeFileSync(join(bin, 'slateplane'), `#!/bin/sh\nexec "${process.execPath}" "${main}" "$@"\n`, { mode: 0o755 });
  const PATH = `${bin}${delimiter}${process.env.PATH}`;
  const env = { PATH, HOME: cwd, RIG_TOOLS: toolsDir, NO_PROXY: '*', DATABASE_URL: '', ...variables };

  const type = (commands: string, more: NodeJS.ProcessEnv = {}) =>
    exec(['bash', '--norc', '-euo', 'pipefail', '-c', commands], { cwd, env: { ...env, ...more } });

  return {
    cwd,
    type,
    /** Runs the manual's own words, so that a test fails when they stop working. */
    follow: (page: string, heading: string, more?: NodeJS.ProcessEnv) => type(commandsUnder(page, heading), more),
    close: () => rmSync(cwd, { recursive: true, force: true }),
  };
}

export type Terminal = ReturnType<typeof openTerminal>;
