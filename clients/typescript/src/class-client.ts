import { type Claim, type ClaimOptions, leaseSecondsOf, runClaimed } from './claim.ts';
import { ClassRoutes } from './class-routes.ts';
import type { HistoryOptions, ListOptions } from './options.ts';
import type { HistoryEvent, Written } from './replies.ts';
import type { ClassShape, ContextRecord } from './shape.ts';
import { type UpdateOptions, type Updater, update } from './update.ts';
import { type WorkOptions, work } from './work.ts';

const LONGEST_WAIT_SECONDS = 25;

/** The routes of a class, and the loops that agents would otherwise write around them. */
export class ClassClient<Shape extends ClassShape = ClassShape> extends ClassRoutes<Shape> {
  /** Every match, page after page. */
  async *listAll(options: ListOptions<Shape> = {}): AsyncGenerator<ContextRecord<Shape>, void> {
    let { cursor } = options;
    do {
      const page = await this.list({ ...options, cursor });
      yield* page.records;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  /** A record's history, then each new event, until the signal aborts. Once it has started it outlasts any outage. */
  async *follow(id: string, options: Omit<HistoryOptions<Shape>, 'wait'> = {}): AsyncGenerator<HistoryEvent, void> {
    let next: HistoryOptions<Shape> = options;
    try {
      for (;;) {
        const { events, next_cursor: cursor } = await this.history(id, next);
        yield* events;
        if (!options.archived) next = { retries: Infinity, ...options, cursor, wait: LONGEST_WAIT_SECONDS };
        else if (events.length > 0) next = { ...options, cursor };
        else return;
      }
    } catch (error) {
      if (!options.signal?.aborted) throw error;
    }
  }

  /**
   * Reads the record and writes what `updater` returns, provided that no field it read or wrote has moved. If one has,
   * it reads the record and runs `updater` again.
   */
  update(id: string, updater: Updater<Shape>, options: UpdateOptions<Shape> = {}): Promise<Written> {
    return update(this, id, updater, options);
  }

  /**
   * Claims a task and runs `job`, renewing the lease meanwhile. The task is marked done if `job` returns, and is set
   * free if it throws.
   */
  async withClaim<Result>(
    id: string,
    task: Shape['tasks'],
    job: (claim: Claim<Shape>) => Result | Promise<Result>,
    options: ClaimOptions = {},
  ): Promise<Result> {
    const settled = { ...options, lease_seconds: await leaseSecondsOf(this, task, options) };
    const askedAt = performance.now();
    const lease = await this.claim(id, task, settled);
    return runClaimed(this, { ...lease, id, task, askedAt }, job, settled);
  }

  /** Runs `job` as `withClaim` does, on one free task after another, until the signal aborts. */
  work(task: Shape['tasks'], job: (claim: Claim<Shape>) => unknown, options: WorkOptions<Shape> = {}): Promise<void> {
    return work(this, task, job, options);
  }
}
