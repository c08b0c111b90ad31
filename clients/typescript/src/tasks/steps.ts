import { hasCode } from '../error.ts';
import type { ClassDescription } from '../generated/answers.ts';
import type { OperationName } from '../generated/routes.ts';
import type { Child, ChildPage, ContextRecord, ReleaseOptions, WriteOptions } from '../generated/shaped.ts';
import { pause } from '../pause.ts';
import type { ClassShape, FieldState, Writes } from '../shape.ts';
import { inSpan } from '../tracing.ts';
import { type Duration, toSeconds } from '../values/duration.ts';
import { checkedName, invalidRequest, toWrites } from '../values/encode.ts';
import { toJson } from '../values/json.ts';
import type { Fence } from './claim-batch.ts';
import { causeOf } from './failure-cause.ts';

/** A value as it reads back from JSON. */
export type Saved<Value> = Value extends { toJSON(): infer Form }
  ? Form
  : Value extends object
    ? { [Key in keyof Value]: Saved<Value[Key]> }
    : Value;

export interface StepOptions<Shape extends ClassShape = ClassShape>
  extends Pick<WriteOptions, 'evidence' | 'premises'> {
  /** A field that gets the result, in the commit that saves it. */
  into?: (keyof Shape['values'] | keyof Shape['appends']) & string;
}

export interface ChildrenOptions {
  /** The children's fields that come back, as each one's `record`. */
  fields?: string[];
  /** The task to wait for. Default: the only one of the children's class. */
  task?: string;
  /** One for each child. Default: ids that cannot be guessed. */
  ids?: string[];
  /** Gives the children that are not done too, instead of throwing `ChildFailed`. */
  returnFailed?: boolean;
}

export interface WaitForOptions {
  /** Default: none. */
  timeout?: Duration;
  /** Needed only to wait for one field again, which then takes a new write. Default: `wait:FIELD`. */
  name?: string;
}

/** What lets a job outlast its worker. Each run starts at the job's first line, and finished calls answer from the store. */
export interface Steps<Shape extends ClassShape = ClassShape> {
  /** Runs `action` and saves its result, unless an earlier run has. Gives the result as it reads back from JSON. */
  step<Value>(
    name: string,
    action: () => Value,
    options?: StepOptions<Shape>,
  ): Promise<Awaited<Value> extends void ? null : Saved<Awaited<Value>>>;
  /** Creates a record with each of these values, once, and waits until their tasks have ended. Gives them in order. */
  children(name: string, className: string, values: readonly Writes[], options?: ChildrenOptions): Promise<Child[]>;
  /** Waits for this long, once. */
  sleep(name: string, duration: Duration): Promise<void>;
  /** Waits until the field has a value, and gives it, or `undefined` after the timeout. Later runs get the same answer. */
  waitFor<Field extends keyof Shape['values'] & string>(
    field: Field,
    options?: WaitForOptions,
  ): Promise<Shape['values'][Field] | undefined>;
}

/** Ends a job's run when it begins to wait. Let it pass: the job is run again when the wait is over. */
export class Waiting extends Error {
  override readonly name = 'Waiting';
  /** The claim that has ended. */
  readonly version: number;

  constructor(version: number) {
    super('The job has begun to wait, and will be run again. Let this error pass.');
    this.version = version;
  }
}

export class ChildFailed extends Error {
  override readonly name = 'ChildFailed';
  /** Those that ended without being done. */
  readonly children: Child[];

  constructor(name: string, children: [Child, ...Child[]]) {
    const [{ class: className, id, state, last_error }] = children;
    const count = children.length === 1 ? 'A child' : `${children.length} children`;
    const cause = last_error ? `: ${causeOf(last_error)}` : '';
    super(`${count} of "${name}" ended without being done. ${className}/${id} is ${state}${cause}`);
    this.children = children;
  }
}

export type Until = NonNullable<ReleaseOptions['until']>;

/** The step in which a wait's end is saved. */
interface Ending {
  ended_by: string;
  field?: string;
  version?: number;
  value?: unknown;
}

/** What steps need of whoever holds the task. */
export interface StepHolder {
  /** Throws once the lease is lost or given up, or a wait has begun. */
  throwUnlessHeld(): void;
  read<Answer>(operation: OperationName, given: object, options: object): Promise<Answer>;
  /** Makes a change that does no harm if it is repeated. */
  save<Answer>(operation: OperationName, given: object, options?: object): Promise<Answer>;
  /** Gives the task up until then, and throws `Waiting`. */
  wait(until: Until): Promise<never>;
}

export interface StepRunner<Shape extends ClassShape> {
  steps: Steps<Shape>;
  /** Resolves when the steps that are running now have ended, or after the time. Gives nothing if none is running. */
  whenSaved(atMostMs: number): Promise<unknown> | undefined;
}

/** Checked before a step is paid for. It leaves room for the "#2" of a call that is saved in parts. */
const STEP_NAME = /^[^#\p{C}]{1,120}$/u;
const MOST_CHILDREN = 1000;
const LARGEST_PAGE = 500;
/** A call of this many characters is under the gateway's 1 MiB, even at three bytes each. */
const LONGEST_CALL = 300_000;

/** For `into`, before the work is paid for. */
export function checkCanWrite({ scopes, fields }: ClassDescription, field: string): void {
  if (!scopes.write.includes(field) || fields[field]?.mode === 'counter' || fields[field]?.type === 'file') {
    throw invalidRequest('into', `"${field}" is not a field that you may write a value to.`);
  }
}

export function createSteps<Shape extends ClassShape>(
  holder: StepHolder,
  fence: Fence,
  earlier: Record<string, unknown> = {},
): StepRunner<Shape> {
  const { id, field: task } = fence;
  const saved = new Map(Object.entries(earlier));
  const used = new Set<string>();
  const running = new Set<Promise<unknown>>();

  /** A call that throws gives its name back, so that the job can try again. */
  async function underName<Result>(name: string, call: () => Promise<Result>): Promise<Result> {
    holder.throwUnlessHeld();
    if (typeof name !== 'string' || !STEP_NAME.test(name))
      throw invalidRequest('name', 'must have 1 to 120 printable characters, and no "#".');
    if (used.has(checkedName(name))) {
      throw invalidRequest(
        'name',
        `"${name}" was already used in this run. Give each step and wait a name of its own.`,
      );
    }
    used.add(name);
    try {
      return await call();
    } catch (error) {
      used.delete(name);
      throw error;
    }
  }

  function whileRunning<Result>(work: Promise<Result>): Promise<Result> {
    running.add(work);
    return work.finally(() => running.delete(work));
  }

  async function save(name: string, value: unknown, options?: object): Promise<unknown> {
    return (await holder.save<{ value: unknown }>('save_step', { ...fence, name, value }, options)).value;
  }

  async function runAndSave(name: string, action: () => unknown, { into, ...terms }: StepOptions): Promise<unknown> {
    if (into !== undefined) checkCanWrite(await describeClass(), into);
    const value = toJson((await action()) ?? null, name);
    try {
      return await save(name, value, { ...terms, writes: into === undefined ? undefined : [{ field: into, value }] });
    } catch (error) {
      // Somebody has written `into` meanwhile. The next attempt must neither pay again nor write over that.
      if (hasCode(error, 'CONFLICT') && terms.premises === undefined) saved.set(name, await save(name, value));
      throw error;
    }
  }

  function describeClass(): Promise<ClassDescription> {
    return holder.read('describe_class', {}, {});
  }

  /** The newest version of a field that has answered one of this job's waits. */
  function lastHeard(field: string): number {
    const endings = [...saved].flatMap(([name, ending]) => (name.includes('#') ? [ending as Ending] : []));
    return Math.max(0, ...endings.map((ending) => (ending.field === field && ending.version) || 0));
  }

  /** The parts are saved as NAME#1, NAME#2 and so on, and the last as NAME, which so says that all were made. */
  async function createChildren(name: string, children: object[]): Promise<void> {
    let made = partsOf(name).reduce((count, part) => count + (saved.get(part) as string[]).length, 0);
    while (!saved.has(name)) {
      const part = firstThatFit(children.slice(made, made + MOST_CHILDREN));
      made += part.length;
      const partName = made >= children.length ? name : `${name}#${partsOf(name).length + 1}`;
      if (part.length === 0) saved.set(partName, await save(partName, []));
      else
        saved.set(
          partName,
          (await holder.save<{ ids: string[] }>('create_children', { ...fence, name: partName, children: part })).ids,
        );
    }
  }

  function partsOf(name: string): string[] {
    const parts: string[] = [];
    while (saved.has(`${name}#${parts.length + 1}`)) parts.push(`${name}#${parts.length + 1}`);
    return parts;
  }

  /** Gives nothing if one has yet to end. */
  async function endedChildren(name: string, fields: string[] | undefined): Promise<Child[] | undefined> {
    const all: Child[] = [];
    for (const part of [...partsOf(name), name]) {
      let cursor: string | null | undefined;
      while (cursor !== null) {
        const page = await holder.read<ChildPage>(
          'list_children',
          { id, field: task },
          { name: part, fields, cursor, limit: LARGEST_PAGE },
        );
        if (page.children.some(({ ended }) => !ended)) return undefined;
        all.push(...page.children);
        cursor = page.next_cursor;
      }
    }
    return all;
  }

  async function checkCanWaitFor(field: string): Promise<void> {
    const declared = (await describeClass()).fields[field];
    if (declared?.relies_on) {
      const advice = `Give a task "when: { ${field}: [...] }" instead, which stops holding when the value is unset.`;
      throw invalidRequest('field', `"${field}" has reliesOn, and a saved answer would outlive it. ${advice}`);
    }
    if (declared?.mode !== 'versioned' && declared?.mode !== 'soft') {
      throw invalidRequest('field', `"${field}" is not a versioned or soft field that you may read.`);
    }
  }

  const steps = {
    step: (name: string, action: () => unknown, options: StepOptions = {}) =>
      underName(name, async () =>
        saved.has(name)
          ? saved.get(name)
          : whileRunning(inSpan(`step ${name}`, {}, () => runAndSave(name, action, options))),
      ),

    children: (name: string, className: string, values: readonly Writes[], options: ChildrenOptions = {}) =>
      underName(name, async () => {
        const { fields, ids, returnFailed } = options;
        if (!saved.has(name)) {
          if (ids && ids.length !== values.length) throw invalidRequest('ids', 'must have one id for each child.');
          const given = values.map((each, index) => ({
            class: className,
            id: ids?.[index],
            task: options.task,
            writes: toWrites(each),
          }));
          await whileRunning(createChildren(name, toJson(given, 'children') as object[]));
          if (given.length > 0) return holder.wait({ children: true });
        }
        const children = (await endedChildren(name, fields)) ?? (await holder.wait({ children: true }));
        const [failed, ...more] = children.filter(({ state }) => state !== 'done');
        if (failed && !returnFailed) throw new ChildFailed(name, [failed, ...more]);
        return children;
      }),

    sleep: (name: string, duration: Duration) =>
      underName(name, async () => {
        const seconds = toSeconds(duration, 'duration');
        if (!saved.has(name)) await holder.wait({ name, seconds });
      }),

    waitFor: (field: string, { timeout, name = `wait:${field}` }: WaitForOptions = {}) =>
      underName(name, async () => {
        const seconds = timeout === undefined ? undefined : toSeconds(timeout, 'timeout');
        await checkCanWaitFor(field);
        // A write that leaves the field with no value ends a wait too. Another then follows it.
        const waits = partsOf(name);
        const last = saved.get(waits.at(-1) ?? '') as Ending | undefined;
        if (last && (last.ended_by === 'time' || last.value !== undefined)) return last.value;
        const { fields } = await holder.read<ContextRecord>('get_record', { id }, { fields: [field] });
        const { value, version } = fields[field] as FieldState;
        const next = `${name}#${waits.length + 1}`;
        if (value === undefined || version <= lastHeard(field)) {
          return holder.wait({ name: next, premises: [{ field, version }], seconds });
        }
        saved.set(next, await save(next, { ended_by: 'premise', field, version, value }));
        return value;
      }),
  };

  return {
    steps: steps as Steps<Shape>,
    whenSaved(atMostMs) {
      if (running.size === 0) return undefined;
      const allEnded = new AbortController();
      void Promise.allSettled(running).then(() => allEnded.abort());
      return pause(atMostMs, allEnded.signal);
    },
  };
}

/** As many as one call can carry, and at least one. */
function firstThatFit(children: object[]): object[] {
  let length = 0;
  const tooMany = children.findIndex((child) => {
    length += JSON.stringify(child).length;
    return length > LONGEST_CALL;
  });
  return tooMany < 0 ? children : children.slice(0, Math.max(tooMany, 1));
}
