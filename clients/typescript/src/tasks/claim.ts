import type { CallOptions, ChangeOptions, SendOptions } from '../call-options.ts';
import { hasCode, isFault, isRefusal, isTransient, retryAfterOf, SlateplaneError } from '../error.ts';
import type { Checkpoint, FileInfo, Written } from '../generated/answers.ts';
import type { Invoke, OperationName } from '../generated/routes.ts';
import type {
  CheckpointOptions,
  ContextRecord,
  GetOptions,
  NextTask,
  ReleaseOptions,
  WriteOptions,
} from '../generated/shaped.ts';
import { backoff, pause } from '../pause.ts';
import { type BatchResults, sendBatch } from '../records/batch.ts';
import { type DownloadedFile, download, type FileContent, type UploadOptions, upload } from '../records/files.ts';
import { type UpdateOptions, type Updater, update } from '../records/update.ts';
import { checkOptions } from '../requests/check-options.ts';
import { createInvoker } from '../requests/invoke.ts';
import { idempotencyKey, pauseBeforeRetry } from '../requests/send.ts';
import type { Settings } from '../requests/settings.ts';
import type { ClassShape, ValueName, Writes } from '../shape.ts';
import { currentTraceparent } from '../tracing.ts';
import { invalidRequest, type Premises, toPremises } from '../values/encode.ts';
import { type ClaimBatchCall, fenceCalls } from './claim-batch.ts';
import type { Attempt } from './insist.ts';
import type { LeaseKeeper } from './keep-lease.ts';
import { createSteps, type Steps, type Until, Waiting } from './steps.ts';

/**
 * A task that is held. Each change made through it is fenced: once the lease is lost, it gets `LEASE_LOST`. Until
 * then, its calls wait out any outage or overload.
 */
export interface Claim<Shape extends ClassShape = ClassShape> extends Steps<Shape> {
  /** The record's id. */
  readonly id: string;
  readonly owner: string;
  /** The fence. It grows with each claim, so other systems can use it to refuse a former holder too. */
  readonly version: number;
  /** If it was claimed with `token: true`: a bearer token for this claim alone, to give to an agent. */
  readonly token?: string;
  /** The W3C trace context in which the record was created, if it had one. */
  readonly traceparent?: string;
  /** Aborts when the lease is lost, or could not be renewed in time. */
  readonly signal: AbortSignal;
  /** If `work` was given `fields`: the record with those fields, as it was when it was claimed. */
  readonly record?: ContextRecord<Shape>;
  get(options?: GetOptions<Shape>): Promise<ContextRecord<Shape>>;
  write(writes: Writes<Shape>, options?: WriteOptions): Promise<Written>;
  update(updater: Updater<Shape>, options?: UpdateOptions<Shape>): Promise<Written>;
  upload(field: ValueName<Shape>, content: FileContent, options?: UploadOptions): Promise<FileInfo>;
  download(field: ValueName<Shape>, options?: CallOptions): Promise<DownloadedFile>;
  checkpoint(
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options?: CheckpointOptions,
  ): Promise<Checkpoint>;
  /** An atomic batch that commits only while the lease is live. A release of this task in it counts as `release`. */
  batch<const Calls extends readonly ClaimBatchCall<Shape>[]>(
    calls: Calls,
    options?: ChangeOptions & { atomic?: true },
  ): Promise<BatchResults<Shape, Calls>>;
  /**
   * Gives the task up now and on these terms, whatever the job does next. With `writes` and `reopen` it is a hand-off,
   * which commits whole or not at all. If it is refused, as for a conflict, the task is still held.
   */
  release(options?: ReleaseOptions<Shape>): Promise<void>;
}

/** A client's way to one class. */
export interface Connection {
  invoke: Invoke;
  settings: Settings;
  className: string;
  /** Its token is a lease's, so the gateway fences each change, and refuses renewals. */
  hasLeaseToken?: boolean;
}

export function connectToClass(settings: Settings, className: string): Connection {
  return { invoke: createInvoker(settings, className), settings, className };
}

/** Sends a release together with other calls. It may decline, and `alone` then sends it on its own. */
export type Carrier = (release: object, alone: () => Promise<unknown>) => Promise<unknown>;

export interface Holder<Shape extends ClassShape> {
  claim: Claim<Shape>;
  /** The release that is on its way or was taken. One that was refused is forgotten. */
  released(): Promise<unknown> | undefined;
  release(options: ReleaseOptions<Shape>, carrier?: Carrier): Promise<unknown>;
  /** If the job has begun to wait: throws `Waiting` once the gateway has heard of it, or else the gateway's refusal. */
  throwIfWaiting(): Promise<never> | undefined;
  /** Gives the steps that are running a lease's length to be saved, so that they are not paid for again. */
  letStepsEnd(): Promise<unknown> | undefined;
}

const LONGEST_PAUSE_MS = 5000;

export function createHolder<Shape extends ClassShape>(
  { invoke, settings, className, hasLeaseToken = false }: Connection,
  task: Shape['tasks'],
  { id, owner, version, token, traceparent, record, steps: saved }: Omit<NextTask<Shape>, 'expires_at'>,
  keeper: LeaseKeeper,
): Holder<Shape> {
  const fence = { id, field: task, version };
  const changesUnderWay = new Set<Promise<unknown>>();
  let released: Promise<unknown> | undefined;
  let wait: { signal: Waiting; delivered: Promise<unknown> } | undefined;

  /** `LEASE_LOST` may also be about another task, or in a batch about another record. A renewal then tells. */
  async function noteRefusal(error: unknown): Promise<never> {
    if (hasCode(error, 'LEASE_LOST')) {
      if (error.details.field === task && error.details.index === undefined) keeper.lose(error);
      else await keeper.renew();
    }
    throw error;
  }

  async function whileLive<Options extends ChangeOptions, Answer>(
    options: Options,
    call: (options: Options) => Promise<Answer>,
  ): Promise<Answer> {
    const keyed = { ...options, idempotency_key: idempotencyKey(options) };
    for (let faults = 0; ; ) {
      try {
        return await call(keyed);
      } catch (error) {
        const mayPass = isFault(error) ? faults++ < settings.retries : isTransient(error);
        if (!mayPass || options.retries !== undefined) throw error;
        await pauseBeforeRetry(faults, error, options.signal);
        keeper.signal.throwIfAborted();
        if (!keeper.isKept()) throw error;
      }
    }
  }

  /** Sends a step's result until the gateway has judged it, or the lease is over. */
  async function persistently<Answer>(send: () => Promise<Answer>): Promise<Answer> {
    let renewAgain: (() => void) | undefined;
    try {
      for (let attempt = 0; ; attempt++) {
        try {
          return await send();
        } catch (error) {
          if (isRefusal(error)) throw error;
          if (isFault(error)) renewAgain ??= keeper.withholdRenewals();
          const longestMs = Math.min(keeper.leaseMs / 10, LONGEST_PAUSE_MS);
          await pause(Math.min(retryAfterOf(error) + backoff(attempt, 100, longestMs), longestMs));
          if (!keeper.isKept()) throw keeper.signal.reason ?? error;
        }
      }
    } finally {
      renewAgain?.();
    }
  }

  function refuseIfWaiting(): void {
    if (wait) throw wait.signal;
  }

  function change<Answer>(options: ChangeOptions, call: (options: ChangeOptions) => Promise<Answer>): Promise<Answer> {
    refuseIfWaiting();
    return beforeAnyRelease(whileLive(options, call));
  }

  function beforeAnyRelease<Answer>(answer: Promise<Answer>): Promise<Answer> {
    const ended = (): boolean => changesUnderWay.delete(answer);
    changesUnderWay.add(answer);
    answer.then(ended, ended);
    return answer.catch(noteRefusal);
  }

  async function fenced<Answer>(operation: OperationName, given: object, options: WriteOptions): Promise<Answer> {
    checkOptions(options, operation);
    return change(withFence(options), (keyed) => invoke(operation, { id, ...given }, keyed as SendOptions));
  }

  function withFence<Options extends { premises?: Premises }>(options: Options): Options {
    return { ...options, premises: [{ field: task, version }, ...(toPremises(options.premises) ?? [])] };
  }

  /** Sends a call that releases the task, after the changes that it would otherwise overtake. */
  function giveUp<Answer>(options: ChangeOptions, send: Attempt<Answer>): Promise<Answer> {
    const { signal, retries } = options;
    async function deliver(): Promise<Answer> {
      if (changesUnderWay.size > 0) await Promise.allSettled(changesUnderWay);
      if (retries === undefined) return keeper.release(send, signal);
      const answer = await send(() => ({ signal, retries, isUrgent: true }), true);
      keeper.stop();
      return answer;
    }
    const answer = deliver().catch((error: unknown) => {
      // The lease may still be held, and the job may try other terms.
      if (released === answer) released = undefined;
      return noteRefusal(error);
    });
    released ??= answer;
    return answer;
  }

  function release(options: ReleaseOptions<Shape>, carrier?: Carrier): Promise<unknown> {
    const envelope = { idempotency_key: idempotencyKey(options), traceparent: currentTraceparent() };
    return giveUp(options, (sending, isFirst) => {
      const alone = (): Promise<unknown> => invoke('release', fence, Object.assign({}, options, envelope, sending()));
      return carrier && isFirst ? carrier({ operation: 'release', ...fence, ...options, ...envelope }, alone) : alone();
    });
  }

  const { steps, whenSaved } = createSteps<Shape>(
    {
      throwUnlessHeld() {
        refuseIfWaiting();
        keeper.signal.throwIfAborted();
        if (released) throw new SlateplaneError('LEASE_LOST', 'This job has released its task. Stop this work.');
      },
      read: (operation, given, options) => whileLive(options, (own) => invoke(operation, given, own)),
      save: (operation, given, options) =>
        beforeAnyRelease(persistently(() => invoke(operation, given, { ...options, retries: 0 }))),
      wait: beginWait,
    },
    fence,
    saved,
  );
  const letStepsEnd = (): Promise<unknown> | undefined => whenSaved(keeper.leaseMs);

  async function beginWait(until: Until): Promise<never> {
    refuseIfWaiting();
    const others = letStepsEnd();
    wait = { signal: new Waiting(version), delivered: Promise.resolve(others).then(() => release({ until })) };
    // A refusal is reported when the job has ended.
    const settled = wait.delivered.catch(() => {});
    // One of those steps may be what called this, and can end only once this has thrown.
    if (!others) await settled;
    throw wait.signal;
  }

  const claim: Claim<Shape> = {
    id,
    owner,
    version,
    token,
    traceparent,
    record,
    signal: keeper.signal,
    get: (options = {}) => whileLive(options, (own) => invoke('get_record', { id }, own)),
    write: (writes, options = {}) => fenced('write', { writes }, options),
    update: (updater, options = {}) =>
      update(
        { get: (_, own) => claim.get(own), write: (_, writes, own) => claim.write(writes, own) },
        id,
        updater,
        options,
      ),
    async upload(field, content, options = {}) {
      checkOptions(options, 'write');
      return change(withFence(options), (keyed) => upload(settings, { className, id, field }, content, keyed));
    },
    download: (field, options = {}) => whileLive(options, (own) => download(settings, { className, id, field }, own)),
    checkpoint: (role, sections, options = {}) => fenced('checkpoint', { role, sections }, options),
    async batch<const Calls extends readonly ClaimBatchCall<Shape>[]>(
      given: Calls,
      options: ChangeOptions & { atomic?: boolean } = {},
    ) {
      checkOptions(options, 'batch');
      refuseIfWaiting();
      if (options.atomic === false)
        throw invalidRequest('atomic', 'cannot be false: only a whole batch can be fenced.');
      const { calls, hasRelease } = fenceCalls(given, fence, hasLeaseToken);
      const terms = { ...options, atomic: true, idempotency_key: idempotencyKey(options) };
      const results = hasRelease
        ? await giveUp(options, (sending) => sendBatch(invoke, calls, { ...terms, ...sending() }))
        : await change(terms, (keyed) => sendBatch(invoke, calls, keyed));
      return results.slice(0, given.length) as BatchResults<Shape, Calls>;
    },
    async release(options = {}) {
      checkOptions(options, 'release');
      refuseIfWaiting();
      await (released ?? release(options));
    },
    // Last, since V8 is slow to add keys to an object that begins as a copy.
    ...steps,
  };
  return {
    claim,
    released: () => released,
    release,
    throwIfWaiting: () => wait?.delivered.then(() => Promise.reject(wait?.signal)),
    letStepsEnd,
  };
}
