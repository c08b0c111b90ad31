import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { ClassClient } from 'slateplane-client';
import type { Changes } from './classes.ts';
import { FATAL } from './script.ts';

const BUILDERS = 5;

/** Keeps five builder processes running until the signal aborts, and kills some in the middle of a task. */
export async function runBuilders(
  observer: ClassClient<Changes>,
  connection: { url: string; token: string },
  signal: AbortSignal,
): Promise<void> {
  const builders = new Map<string | undefined, ChildProcess>();
  const env = { SLATEPLANE_URL: connection.url, SLATEPLANE_TOKEN: connection.token, SLATEPLANE_TOKEN_FILE: '' };
  function startBuilder(): void {
    const name = `builder-${builders.size + 1}`;
    const program = join(import.meta.dirname, 'builder.ts');
    builders.set(name, fork(program, { env: { ...process.env, ...env, SLATEPLANE_WORKER: name } }));
  }

  try {
    while (builders.size < BUILDERS) startBuilder();
    const fatal = new Set(FATAL);
    for await (const { id, action, worker } of observer.follow({ field: 'build', signal })) {
      if (action !== 'claim' || !fatal.delete(id)) continue;
      builders.get(worker)?.kill('SIGKILL');
      console.log(`${worker} is killed while it holds ${id}`);
      startBuilder();
    }
  } finally {
    for (const builder of builders.values()) builder.kill();
  }
}
