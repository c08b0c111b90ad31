import assert from 'node:assert';
import { createClient } from '../../../../clients/typescript/src/index.ts';
import { eventually } from '../../../support/eventually.ts';
import { startWorker } from '../workers/start-worker.ts';
import { type Job, startDirector } from './director.ts';
import { startProxy } from './proxy.ts';

/** The class of every scenario. */
export const JOBS = {
  fields: {
    needs: { type: 'array', mode: 'soft' },
    log: { type: 'append' },
    verdict: { type: 'string', mode: 'soft', fencedBy: 'review' },
    report: { type: 'string', mode: 'versioned' },
    approval: { type: 'string', mode: 'versioned', reliesOn: ['report'] },
    feedback: { type: 'string', mode: 'soft' },
    run: { type: 'task', lease: '30s', dependsOn: 'needs' },
    review: { type: 'task' },
    timed: { type: 'task', lease: '1h', timeout: '3s', maxAttempts: 1 },
  },
  roles: { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'] } },
};

/** What a scenario works with: a class of its own, and one kind of worker behind a proxy. */
export async function setStage(kind: string, className: string, url: string, token: string) {
  const recordsAs = (bearer) => createClient({ url, token: bearer }).class(className);
  const records = recordsAs(token);
  const proxy = await startProxy(url);
  const begun: Job[] = [];
  let taken = 0;
  let endsAtOnce = false;
  const director = await startDirector((job) => begun.push(job) && endsAtOnce && job.end());
  let worker: Awaited<ReturnType<typeof startWorker>> | undefined;
  const task = async (id: string) => (await records.get(id)).fields.run;

  return {
    kind,
    records,
    recordsAs,
    proxy,
    task,
    async create(...ids: string[]) {
      for (const id of ids) await records.create(id);
    },
    async start(options = {}, taskName = 'run') {
      const connection = { SLATEPLANE_URL: proxy.url, SLATEPLANE_TOKEN: token, SLATEPLANE_WORKER: kind };
      worker = await startWorker(
        kind,
        { class: className, task: taskName, director: director.url, options },
        connection,
      );
      return worker;
    },
    /** The next job to begin. It waits for its steps. */
    async job() {
      const index = taken++;
      await eventually(() => assert(begun[index] || !worker.isRunning(), 'No job began.'), { interval: 10 });
      return begun[index] ?? assert.fail(`The pool has ended:\n${worker.output.stderr}`);
    },
    /** Each job that begins from now on returns at once. */
    letJobsReturn() {
      endsAtOnce = true;
    },
    /** The record of each job that has begun. */
    ran: () => begun.map(({ id }) => id),
    async stop() {
      await worker?.kill();
      proxy.stop();
      director.stop();
    },
  };
}

export type Stage = Awaited<ReturnType<typeof setStage>>;
