import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { hasCode } from '../../../clients/typescript/src/error.ts';
import type { Claim, ClassClient, Client, WorkOptions } from '../../../clients/typescript/src/index.ts';
import { linkedAbortController } from '../../../clients/typescript/src/pause.ts';
import { resolveSettings } from '../../../clients/typescript/src/requests/settings.ts';
import { connectToClass } from '../../../clients/typescript/src/tasks/claim.ts';
import { LeftRunning } from '../../../clients/typescript/src/tasks/run-job.ts';
import { untilFirstAnswer, work } from '../../../clients/typescript/src/tasks/work.ts';
import { messageOf } from '../../../shared/message-of.ts';
import { clientOptions } from '../gateway-command.ts';
import { showList } from '../output.ts';
import { type Handover, needsLeaseToken } from './environment.ts';
import { errorOutput, say } from './error-output.ts';
import { type Launcher, type Outcome, type RunControl, STOP_SIGNALS } from './launcher.ts';
import { killGroups } from './process-group.ts';
import { watchLease } from './watch-lease.ts';

export interface Runner extends Handover {
  client: Client;
  records: ClassClient;
  task: string;
  /** What a job is given of the record. Default: all that may be read. */
  fields: string[] | undefined;
  /** The conditions of the command line, which are typed by the class's fields. */
  readWhere(): Promise<WorkOptions['where']>;
}

const LAST_RENEWAL_MS = 5000;
const LAST_OUTPUT_MS = 2000;

/** Runners that share a key then hold their leases apart. */
export function defaultWorkerName(): string {
  return `${hostname()
    .replace(/[^\w.-]/g, '')
    .slice(0, 100)}-${process.pid}`;
}

/** Launches a job for one task after another, until a signal comes or `options.drain` ends it. */
export async function runTasks(
  runner: Runner,
  createLauncher: (control: RunControl) => Launcher,
  options: WorkOptions,
): Promise<void> {
  const { records, task } = runner;
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  let fatal: { error: unknown } | undefined;
  stopOnSignals(stopping);
  const report = (id: string, text: string): void => say(`${records.name}/${id}: ${text}`);

  function giveUp(error: unknown): undefined {
    fatal ??= { error };
    stopping.abort();
  }

  async function readRecord(claim: Claim, signal: AbortSignal): Promise<string | undefined> {
    const record = await claim.get({ fields: runner.fields, signal }).catch((error: unknown) => {
      if (hasCode(error, 'UNKNOWN_FIELD', 'FORBIDDEN')) giveUp(error);
      else if (!signal.aborted) throw error;
    });
    return record ? `${JSON.stringify(record)}\n` : undefined;
  }

  const launcher = createLauncher({ stopping: stopping.signal, giveUp, readRecord });

  async function finish(claim: Claim, outcome: Outcome): Promise<void> {
    switch (outcome.kind) {
      case 'done':
        await claim.release({ done: true });
        return report(claim.id, 'done');
      case 'failed':
        // The runner's own stack would say nothing of the job.
        throw Object.assign(new Error(outcome.cause.trimEnd()), { stack: undefined });
      case 'interrupted':
      case 'unstarted':
        await claim.release(outcome.kind === 'unstarted' ? { unstarted: true } : {});
        return report(claim.id, `set free for another worker${outcome.cause ? `. ${outcome.cause}` : ''}`);
      case 'left': {
        // The next runner then has a whole lease's time to start.
        const signal = AbortSignal.timeout(LAST_RENEWAL_MS);
        await records.renew(claim.id, task, claim.version, { signal }).catch(() => {});
        report(claim.id, 'left running for the next runner');
        throw new LeftRunning();
      }
    }
  }

  /** Errors that only say that a command has released its own task. */
  const handedOn = new Set<unknown>();

  async function job(claim: Claim): Promise<void> {
    const lease = watchLease(records, task, claim);
    const { controller: stopJob, dispose } = linkedAbortController(stopping.signal);
    lease.lost.addEventListener('abort', () => stopJob.abort());
    try {
      const outcome = await launcher.run(claim, stopJob.signal);
      lease.lost.throwIfAborted();
      await finish(claim, outcome);
    } catch (error) {
      if (await lease.wasHandedOn(error)) handedOn.add(error);
      throw error;
    } finally {
      lease.stop();
      dispose();
    }
  }

  function onError(error: unknown, id?: string): void {
    if (id === undefined) say(`cannot claim a task: ${messageOf(error)}`);
    else if (handedOn.delete(error)) report(id, 'released by the command');
    else if (hasCode(error, 'LEASE_LOST')) report(id, `the lease has ended: ${error.message}`);
    // The rest of the message is the job's own output.
    else report(id, `failed: ${messageOf(error).split('\n')[0]}`);
  }

  const pool = { ...options, signal: stopping.signal, onError };
  const where = await untilFirstAnswer(runner.readWhere, pool);
  if (runner.upstreams.length > 0) await untilFirstAnswer(() => checkUpstreams(runner), pool);
  const settings = resolveSettings(clientOptions(runner.connection));
  const connection = connectToClass(settings, records.name);
  await work(
    connection,
    task,
    job,
    { ...pool, where, token: needsLeaseToken(runner) || undefined },
    launcher.supervisor,
  );
  if (fatal) throw fatal.error;
  if (stopping.signal.aborted) setTimeout(() => exitNow(0), LAST_OUTPUT_MS).unref();
  else for (const name of STOP_SIGNALS) process.removeAllListeners(name);
}

/** With a misspelt name, every job would fail. */
async function checkUpstreams({ records, task, upstreams }: Runner): Promise<void> {
  const declared = (await records.describe()).fields[task];
  const known = Object.keys(declared?.upstreams ?? {});
  const unknown = upstreams.find(({ name }) => !known.includes(name));
  if (!declared || !unknown) return;
  throw new Error(`the task ${task} has no upstream ${JSON.stringify(unknown.name)}. It has: ${showList(known)}`);
}

function stopOnSignals(stopping: AbortController): void {
  for (const name of STOP_SIGNALS) process.on(name, () => (stopping.signal.aborted ? exitNow(1) : stopping.abort()));
}

function exitNow(code: number): void {
  if (errorOutput.writableLength === 0) process.exit(code);
  // Node's exit would wait for a write that nobody reads.
  killGroups();
  process.removeAllListeners('SIGTERM').kill(process.pid, 'SIGTERM');
}
