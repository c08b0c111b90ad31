// A pool of the built TypeScript client. Its jobs do what the director says.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, SlateplaneError, Waiting } from '../../../../clients/typescript/dist/index.js';
import { obey } from './director-client.mjs';

const { class: className, task, director, options } = JSON.parse(process.argv.at(-1));
const codeOf = (error) => (error instanceof SlateplaneError ? error.code : null);
const resultOf = (call) =>
  call.then(
    () => 'ok',
    (error) => codeOf(error) ?? Promise.reject(error),
  );

/** A step's action gives the `value`, or is a job of its own for the director if it is `directed`. */
async function durable(claim, { do: what, name, value, directed, options, ...given }) {
  let ran = false;
  async function action() {
    ran = true;
    if (directed) await obey(director, { id: `${claim.id}/${name}`, version: claim.version }, {});
    return value === '<epoch>' ? [new Date(0)] : value;
  }
  const calls = {
    step: () => claim.step(name, action, options),
    sleep: () => claim.sleep(name, given.duration),
    wait_for: () => claim.waitFor(given.field, options),
    children: () => claim.children(name, className, given.values, { ...options, returnFailed: options?.return_failed }),
  };
  return { value: (await calls[what]()) ?? null, ran };
}

/** A job that is `stubborn` catches everything. */
const outcomeOf = (call, { stubborn }) =>
  call.catch((error) => {
    if (error instanceof Waiting && stubborn) return 'Waiting';
    return codeOf(error) ? { error: error.code, message: error.message } : Promise.reject(error);
  });

const job = (claim) =>
  obey(
    director,
    { id: claim.id, version: claim.version },
    {
      throw({ message, cause, group, wrappers = 0 }) {
        let inner = cause && new Error(cause);
        for (let count = 0; count < wrappers; count++) inner = new Error('wrapper', { cause: inner });
        throw group ? new AggregateError([inner], message) : new Error(message, { cause: inner });
      },
      token: () => claim.token,
      cancelled_helper: () => sleep(1, undefined, { signal: AbortSignal.abort() }),
      ...Object.fromEntries(
        ['step', 'sleep', 'wait_for', 'children'].map((what) => [
          what,
          (step) => outcomeOf(durable(claim, step), step),
        ]),
      ),
      together: ({ steps }) => Promise.all(steps.map((step) => durable(claim, step))),
      start({ step }) {
        void durable(claim, step);
        return 'ok';
      },
      write: ({ writes, ...step }) => outcomeOf(resultOf(claim.write(writes)), step),
      release: ({ options, ...step }) => outcomeOf(resultOf(claim.release(options)), step),
      batch: ({ calls, ...step }) => outcomeOf(resultOf(claim.batch(calls)), step),
      await_loss: () => claim.signal.aborted || once(claim.signal, 'abort'),
    },
  );

const stop = new AbortController();
process.once('SIGTERM', () => stop.abort());
const onError = (error, id = null) => console.log(JSON.stringify({ id, code: codeOf(error) }));
await createClient()
  .class(className)
  .work(task, job, { ...options, signal: stop.signal, onError });
