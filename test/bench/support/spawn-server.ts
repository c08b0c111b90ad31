import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { eventually } from '../../support/eventually.ts';

/** Starts a program and waits until `url` answers. What it logs goes to /dev/null, and still costs it the writing. */
export async function spawnServer(program: string, args: string[], url: string, env: Record<string, string> = {}) {
  const child = spawn(program, args, { stdio: 'ignore', env: { ...process.env, ...env } });
  const exited = once(child, 'exit');
  await eventually(() => fetch(url));
  return {
    url,
    pid: child.pid,
    async [Symbol.asyncDispose]() {
      child.kill();
      await exited;
    },
  };
}

/** In MiB. NaN once the process has ended. */
export function peakMemoryOf(pid: number) {
  try {
    return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
  } catch {
    return Number.NaN;
  }
}
