import { path, queryString, toWrites } from './encode.ts';
import { hasCode } from './error.ts';
import type {
  CallOptions,
  ChangeOptions,
  CheckpointOptions,
  ClaimNextOptions,
  CreateOptions,
  GetOptions,
  HistoryOptions,
  LeaseOptions,
  ListOptions,
  ReadOptions,
  ReleaseOptions,
  WriteOptions,
} from './options.ts';
import type { Checkpoint, ClassDescription, FreeTask, HistoryPage, Lease, Written } from './replies.ts';
import { type Call, send } from './send.ts';
import type { Settings } from './settings.ts';
import type { ClassShape, ContextRecord, RecordPage, Writes } from './shape.ts';
import { type FieldTypes, needsType, spellOut, type Term, toTerms, whereQuery } from './where.ts';

const TYPES_KEPT_MS = 10_000;

/** One method for each route of a class. A refusal is thrown as a `SlateplaneError`. */
export class ClassRoutes<Shape extends ClassShape> {
  readonly name: string;
  readonly #settings: Settings;
  #known: { types: FieldTypes; at: number } | undefined;

  constructor(settings: Settings, name: string) {
    this.#settings = settings;
    this.name = name;
  }

  async describe(options: CallOptions = {}): Promise<ClassDescription> {
    return this.#send({ method: 'GET', path: '' }, options);
  }

  async create(id: string, writes: Writes<Shape> = [], options: CreateOptions = {}): Promise<ContextRecord<Shape>> {
    const body = { id, writes: toWrites(writes, options.evidence) };
    return this.#send({ method: 'POST', path: '/records', body }, options);
  }

  async get(id: string, options: GetOptions<Shape> = {}): Promise<ContextRecord<Shape>> {
    const { fields, archived, namespace } = options;
    const query = queryString({ fields: fields?.join(','), archived, namespace });
    return this.#send({ method: 'GET', path: path`/records/${id}` + query }, options);
  }

  /** One page, which may be short or empty before the last. */
  async list(options: ListOptions<Shape> = {}): Promise<RecordPage<Shape>> {
    const { prefix, where, limit, cursor, archived, namespace } = options;
    const terms = await this.#spelledOut(toTerms(where, 'list'), options);
    const query = queryString({ prefix, ...whereQuery(terms), limit, cursor, archived, namespace });
    return this.#send({ method: 'GET', path: `/records${query}` }, options);
  }

  /** Writes all or nothing. A versioned field that is already set needs its `expected_version`. */
  async write(id: string, writes: Writes<Shape>, options: WriteOptions = {}): Promise<Written> {
    const body = { writes: toWrites(writes, options.evidence), premises: options.premises };
    return this.#send({ method: 'PATCH', path: path`/records/${id}`, body }, options);
  }

  async claim(id: string, task: Shape['tasks'], options: LeaseOptions = {}): Promise<Lease> {
    const body = { lease_seconds: options.lease_seconds, evidence: options.evidence };
    return this.#send({ method: 'POST', path: path`/records/${id}/tasks/${task}/claim`, body }, options);
  }

  /** Claims the oldest free task that matches, if there is one. */
  async claimNext(
    task: Shape['tasks'],
    options: ClaimNextOptions<Shape> = {},
  ): Promise<(Lease & { id: string }) | undefined> {
    const { where, lease_seconds, evidence, max_attempts, wait } = options;
    const terms = await this.#spelledOut(toTerms(where, 'claim'), options);
    const body = { where: terms, lease_seconds, evidence, max_attempts, wait };
    return this.#send({ method: 'POST', path: path`/tasks/${task}/claim-next`, body }, options);
  }

  /** Without `lease_seconds`, for as long as the claim was. The answer is never a stored one. */
  async renew(
    id: string,
    task: Shape['tasks'],
    version: number,
    options: Omit<LeaseOptions, 'evidence'> = {},
  ): Promise<Lease> {
    const body = { version, lease_seconds: options.lease_seconds };
    const route = path`/records/${id}/tasks/${task}/renew`;
    return this.#send({ method: 'POST', path: route, body, repeatable: true }, options);
  }

  async release(id: string, task: Shape['tasks'], version: number, options: ReleaseOptions = {}): Promise<FreeTask> {
    const body = { version, done: options.done, retry_after_seconds: options.retry_after_seconds };
    return this.#send({ method: 'POST', path: path`/records/${id}/tasks/${task}/release`, body }, options);
  }

  async reopen(id: string, task: Shape['tasks'], version: number, options: ChangeOptions = {}): Promise<FreeTask> {
    return this.#send({ method: 'POST', path: path`/records/${id}/tasks/${task}/reopen`, body: { version } }, options);
  }

  async checkpoint(
    id: string,
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options: CheckpointOptions = {},
  ): Promise<Checkpoint> {
    const body = { sections, premises: options.premises };
    return this.#send({ method: 'PUT', path: path`/records/${id}/checkpoints/${role}`, body }, options);
  }

  /** One page, oldest first. */
  async history(id: string, options: HistoryOptions<Shape> = {}): Promise<HistoryPage> {
    const { field, cursor, limit, wait, archived, namespace } = options;
    const query = queryString({ field, cursor, limit, wait, archived, namespace });
    return this.#send({ method: 'GET', path: path`/records/${id}/history` + query }, options);
  }

  async #spelledOut(terms: Term[], { signal, retries, namespace }: ReadOptions): Promise<Term[]> {
    // A deleted class has no description.
    if (!terms.some(needsType) || namespace !== undefined) return terms;
    if (!this.#known || performance.now() - this.#known.at > TYPES_KEPT_MS) {
      const { fields } = await this.describe({ signal, retries }).catch((error: unknown) => {
        if (hasCode(error, 'CLASS_GONE', 'NOT_FOUND')) return { fields: {} as ClassDescription['fields'] };
        throw error;
      });
      const types = new Map(Object.entries(fields).map(([name, { type }]) => [name, type]));
      this.#known = { types, at: performance.now() };
    }
    const { types } = this.#known;
    return terms.flatMap((term) => spellOut(term, types));
  }

  #send<Result>(call: Call, options: ChangeOptions & { wait?: number }): Promise<Result> {
    return send(this.#settings, { ...call, path: path`/v1/classes/${this.name}` + call.path }, options);
  }
}
