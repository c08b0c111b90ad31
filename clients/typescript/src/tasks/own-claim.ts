import type { CallOptions } from '../call-options.ts';
import { SlateplaneError } from '../error.ts';
import type { Caller } from '../generated/answers.ts';
import { createInvoker } from '../requests/invoke.ts';
import type { Settings } from '../requests/settings.ts';
import type { ClassShape } from '../shape.ts';
import { inJobSpan } from '../tracing.ts';
import { connectToClass, createHolder } from './claim.ts';
import { keepLease } from './keep-lease.ts';
import { describeTask, type Job } from './run-job.ts';

/** Runs a job on the claim that a lease token is for. Renewing it, and saying how the job went, are its claimer's. */
export async function withOwnClaim<Shape extends ClassShape, Result>(
  settings: Settings,
  job: Job<Shape, Result>,
  options: CallOptions,
): Promise<Result> {
  const gateway = createInvoker(settings);
  const { lease } = await gateway<Caller>('whoami', {}, options);
  if (!lease) {
    throw new SlateplaneError('INVALID_REQUEST', 'This needs a lease token, as a claim with `token: true` gives one.');
  }
  const { id, field, version, owner } = lease;
  const connection = { ...connectToClass(settings, lease.class), hasLeaseToken: true };
  const [{ lease_seconds: seconds }, { steps }] = await Promise.all([
    describeTask(connection, field, options),
    connection.invoke<{ steps: { name: string; value: unknown }[] }>('list_steps', { id, field }, options),
  ]);
  const keeper = await keepLease({
    seconds,
    askedAt: performance.now(),
    signal: options.signal,
    // It only asks whether the lease is still live.
    renew: (sending) => gateway('whoami', {}, sending),
  });
  const saved = Object.fromEntries(steps.map(({ name, value }) => [name, value]));
  // `task run` sets it.
  const traceparent = globalThis.process?.env.TRACEPARENT || undefined;
  const holder = createHolder<Shape>(connection, field, { id, owner, version, traceparent, steps: saved }, keeper);
  try {
    try {
      return await inJobSpan({ className: lease.class, task: field, id, traceparent }, async () => job(holder.claim));
    } finally {
      await holder.throwIfWaiting();
      await holder.released();
    }
  } finally {
    if (keeper.isKept()) await holder.letStepsEnd();
    keeper.stop();
  }
}
