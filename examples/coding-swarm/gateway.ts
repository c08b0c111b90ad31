import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface Gateway {
  url: string;
  /** By the name after `apikey:`. */
  keys: Record<'planner' | 'builder' | 'reviewer' | 'lead' | 'supervisor', string>;
}

const SLATEPLANE = join(import.meta.dirname, '../../dist/cli/main.js');

/** Runs `use` against `slateplane serve` on an embedded database, which is thrown away unless it is `kept`. */
export async function withGateway(use: (gateway: Gateway) => Promise<void>, kept?: string): Promise<void> {
  const folder = kept ?? (await mkdtemp(join(tmpdir(), 'coding-swarm-')));
  const policy = join(import.meta.dirname, 'changes.yaml');
  const args = [SLATEPLANE, 'serve', '--port=0', '--policy', policy, '--data-dir', folder, '--example-keys'];
  const server = spawn(process.execPath, args, { env: { ...process.env, DATABASE_URL: '' } });
  const exited = once(server, 'exit');
  try {
    const url = await new Promise<string>((resolve, reject) => {
      let log = '';
      server.stderr.on('data', (text) => {
        log += text;
      });
      server.stdout.on('data', (text) => {
        const found = /slateplane is at (\S+),/.exec(String(text))?.[1];
        if (found) resolve(found);
      });
      void exited.then(() => reject(new Error(`The gateway did not start:\n${log}`)));
    });
    await use({ url, keys: JSON.parse(await readFile(join(folder, 'example-keys.json'), 'utf8')) });
  } finally {
    server.kill();
    await exited;
    if (!kept) await rm(folder, { recursive: true, force: true });
  }
}
