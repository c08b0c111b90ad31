import { type BatchCall, type BatchResults, resultOf, toWireCall, type WireResult } from './batch.ts';
import { type Change, changeOf } from './changes.ts';
import { checkOptions } from './check-options.ts';
import { createCoalescer } from './coalesce.ts';
import { path, queryString, toPremises, toWrites } from './encode.ts';
import { hasCode } from './error.ts';
import { toJson } from './json.ts';
import type {
  BatchOptions,
  CallOptions,
  CancelOptions,
  ChangeOptions,
  CheckpointOptions,
  ClaimNextOptions,
  CreateOptions,
  DeleteOptions,
  FeedOptions,
  GetOptions,
  HistoryOptions,
  LeaseOptions,
  ListOptions,
  ReadOptions,
  ReleaseOptions,
  ReopenOptions,
  WriteOptions,
} from './options.ts';
import type {
  Checkpoint,
  ClassDescription,
  FeedPage,
  FreeTask,
  HistoryPage,
  Lease,
  Released,
  TaskCounts,
  Written,
} from './replies.ts';
import { type Call, send } from './send.ts';
import type { Settings } from './settings.ts';
import type { ClassShape, ContextRecord, NextTask, RecordPage, Writes } from './shape.ts';
import { type FieldTypes, needsType, spellOut, type Term, toTerms, whereQuery } from './where.ts';

const TYPES_KEPT_MS = 10_000;

/** One method for each route of a class. A refusal is thrown as a `SlateplaneError`. */
export class ClassRoutes<Shape extends ClassShape> {
  readonly name: string;
  readonly #settings: Settings;
  #sendChange: ReturnType<typeof createCoalescer> | undefined;
  #known: { types: FieldTypes; at: number } | undefined;

  constructor(settings: Settings, name: string) {
    this.#settings = settings;
    this.name = name;
  }

  protected get batching(): boolean {
    return this.#settings.batching;
  }

  async describe(options: CallOptions = {}): Promise<ClassDescription> {
    return this.#send({ method: 'GET', path: '' }, options);
  }

  async create(id: string, writes: Writes<Shape> = [], options: CreateOptions = {}): Promise<ContextRecord<Shape>> {
    return this.#change(changeOf('create_record', { id }, { writes: toWrites(writes, options.evidence) }), options);
  }

  async get(id: string, options: GetOptions<Shape> = {}): Promise<ContextRecord<Shape>> {
    const { fields, partial, archived, namespace } = options;
    const query = queryString({ fields: fields?.join(','), partial, archived, namespace });
    return this.#send({ method: 'GET', path: path`/records/${id}` + query }, options);
  }

  /** One page, which may be short or empty before the last. */
  async list(options: ListOptions<Shape> = {}): Promise<RecordPage<Shape>> {
    const { prefix, fields, order_by, search, limit, cursor, archived, namespace } = options;
    const where = whereQuery(await this.#spelledOut(toTerms(options.where, 'list'), options));
    const page = { fields: fields?.join(','), order_by, limit, cursor };
    const query = queryString({ prefix, ...where, search, ...page, archived, namespace });
    return this.#send({ method: 'GET', path: `/records${query}` }, options);
  }

  /** Writes all or nothing. A versioned field that is already set needs its `expected_version`. */
  async write(id: string, writes: Writes<Shape>, options: WriteOptions = {}): Promise<Written> {
    const body = { writes: toWrites(writes, options.evidence), premises: toPremises(options.premises) };
    return this.#change(changeOf('write', { id }, body), options);
  }

  /** Erases a record with its history. It is refused with `HELD` while a lease on it is live. */
  async delete(id: string, options: DeleteOptions = {}): Promise<void> {
    const query = queryString({ archived: options.archived, version: options.version });
    await this.#send({ method: 'DELETE', path: path`/records/${id}` + query }, options);
  }

  async claim(id: string, task: Shape['tasks'], options: LeaseOptions = {}): Promise<Lease> {
    const body = { lease_seconds: options.lease_seconds, evidence: options.evidence };
    return this.#change(changeOf('claim', { id, field: task }, body), options);
  }

  /** Claims the ready task that matches with the highest priority, and among those the oldest, if there is one. */
  async claimNext(task: Shape['tasks'], options: ClaimNextOptions<Shape> = {}): Promise<NextTask<Shape> | undefined> {
    return this.#claimNext(task, undefined, options);
  }

  /** Claims as `claimNext` does, up to `limit` tasks (at most 100) in one call. */
  async claimMany(
    task: Shape['tasks'],
    limit: number,
    options: ClaimNextOptions<Shape> = {},
  ): Promise<NextTask<Shape>[]> {
    // Without a limit the gateway would lease one task, and answer in another shape.
    const reply = await this.#claimNext<{ claims: NextTask<Shape>[] } | undefined>(task, limit ?? null, options);
    return reply?.claims ?? [];
  }

  /** Without `lease_seconds`, for as long as the claim was. The answer is never a stored one. */
  async renew(
    id: string,
    task: Shape['tasks'],
    version: number,
    options: Omit<LeaseOptions, 'evidence'> = {},
  ): Promise<Lease> {
    const body = toJson({ version, lease_seconds: options.lease_seconds });
    const route = path`/records/${id}/tasks/${task}/renew`;
    return this.#send({ method: 'POST', path: route, body, repeatable: true }, options);
  }

  async release(
    id: string,
    task: Shape['tasks'],
    version: number,
    options: ReleaseOptions<Shape> = {},
  ): Promise<Released> {
    const { done, failed, evidence, retry_after_seconds, reopen } = options;
    const premises = toPremises(options.premises);
    const writes = options.writes && toWrites(options.writes, evidence);
    const body = { version, done, failed, evidence, retry_after_seconds, writes, premises, reopen };
    return this.#change(changeOf('release', { id, field: task }, body), options);
  }

  /** Opens a task that is done, failed or cancelled, and clears its failures. A `version` must be its current one. */
  async reopen(id: string, task: Shape['tasks'], version?: number, options: ReopenOptions = {}): Promise<FreeTask> {
    return this.#change(changeOf('reopen', { id, field: task }, { version, evidence: options.evidence }), options);
  }

  /** Closes a task until it is reopened, and ends any lease on it. */
  async cancel(id: string, task: Shape['tasks'], options: CancelOptions = {}): Promise<FreeTask> {
    return this.#change(
      changeOf('cancel', { id, field: task }, { evidence: options.evidence, version: options.version }),
      options,
    );
  }

  /** How many records have this task in each state. */
  async counts(task: Shape['tasks'], options: CallOptions = {}): Promise<TaskCounts> {
    return this.#send({ method: 'GET', path: path`/tasks/${task}` }, options);
  }

  async checkpoint(
    id: string,
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options: CheckpointOptions = {},
  ): Promise<Checkpoint> {
    return this.#change(
      changeOf('checkpoint', { id, role }, { sections, premises: toPremises(options.premises) }),
      options,
    );
  }

  /** One page of a record's events. */
  async history(id: string, options: HistoryOptions<Shape> = {}): Promise<HistoryPage> {
    const { field, order, cursor, limit, wait, archived, namespace } = options;
    const query = queryString({ field, order, cursor, limit, wait, archived, namespace });
    return this.#send({ method: 'GET', path: path`/records/${id}/history` + query }, options);
  }

  /** One page of the whole class's events. */
  async feed(options: FeedOptions<Shape> = {}): Promise<FeedPage> {
    const { prefix, field, order, cursor, limit, wait, namespace } = options;
    const query = queryString({ prefix, field, order, cursor, limit, wait, namespace });
    return this.#send({ method: 'GET', path: `/history${query}` }, options);
  }

  /** Makes up to 256 calls in one request, and gives each one's answer or error, in order. */
  async batch<const Calls extends readonly BatchCall<Shape>[]>(
    given: Calls,
    options: BatchOptions = {},
  ): Promise<BatchResults<Shape, Calls>> {
    const calls: object[] = [];
    for (const call of given as readonly BatchCall[]) {
      if (!('where' in call)) calls.push(toWireCall(call));
      else calls.push({ ...toWireCall(call), where: await this.#spelledOut(toTerms(call.where, 'claim'), options) });
    }
    const body = toJson({ calls, atomic: options.atomic });
    const { results } = await this.#send<{ results: WireResult[] }>({ method: 'POST', path: '/batch', body }, options);
    return results.map(resultOf) as BatchResults<Shape, Calls>;
  }

  async #claimNext<Reply>(
    task: Shape['tasks'],
    limit: number | null | undefined,
    options: ClaimNextOptions<Shape>,
  ): Promise<Reply> {
    const { fields, lease_seconds, evidence, max_attempts, wait } = options;
    const where = await this.#spelledOut(toTerms(options.where, 'claim'), options);
    const body = toJson({ where, fields, limit, lease_seconds, evidence, max_attempts, wait });
    return this.#send({ method: 'POST', path: path`/tasks/${task}/claim-next`, body }, options);
  }

  async #spelledOut(terms: Term[], { signal, retries, namespace }: ReadOptions): Promise<Term[]> {
    // A deleted class has no description.
    if (!terms.some(needsType) || namespace !== undefined) return terms;
    if (!this.#known || performance.now() - this.#known.at > TYPES_KEPT_MS) {
      const described = await this.describe({ signal, retries }).catch((error: unknown) => {
        if (!hasCode(error, 'NOT_FOUND')) throw error;
      });
      const types = new Map(Object.entries(described?.fields ?? {}).map(([name, { type }]) => [name, type]));
      this.#known = { types, at: performance.now() };
    }
    const { types } = this.#known;
    return terms.flatMap((term) => spellOut(term, types));
  }

  #change<Result>(change: Change, options: ChangeOptions): Promise<Result> {
    checkOptions(options);
    this.#sendChange ??= createCoalescer(this.#settings, path`/v1/classes/${this.name}`);
    return this.#sendChange(change, options) as Promise<Result>;
  }

  #send<Result>(call: Call, options: ChangeOptions & { wait?: number }): Promise<Result> {
    checkOptions(options);
    return send(this.#settings, { ...call, path: path`/v1/classes/${this.name}` + call.path }, options);
  }
}
