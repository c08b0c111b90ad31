// Generated from the gateway's operations by `npm run contract`. Do not edit.

import type { SendOptions } from '../call-options.ts';
import type { ClassShape, Writes } from '../shape.ts';
import type {
  Caller,
  ChangedTasks,
  Checkpoint,
  ClassDescription,
  CreateChildrenAnswer,
  ErrorGroups,
  FeedPage,
  FreeTask,
  HistoryPage,
  Lease,
  ListStepsAnswer,
  PauseAnswer,
  Released,
  ResumeAnswer,
  SaveStepAnswer,
  TaskCounts,
  Written,
} from './answers.ts';
import type {
  CancelManyOptions,
  CancelOptions,
  CheckpointOptions,
  ChildPage,
  ClaimNextOptions,
  ContextRecord,
  CountsOptions,
  CreateChildrenOptions,
  CreateOptions,
  DeleteOptions,
  DescribeOptions,
  ErrorsOptions,
  FeedOptions,
  GetOptions,
  HistoryOptions,
  LeaseOptions,
  ListChildrenOptions,
  ListOptions,
  ListStepsOptions,
  NextTask,
  PauseOptions,
  RecordPage,
  ReleaseOptions,
  RenewOptions,
  ReopenManyOptions,
  ReopenOptions,
  ResumeOptions,
  SaveStepOptions,
  WhoamiOptions,
  WriteOptions,
} from './shaped.ts';

export const ROUTES = {
  whoami: { method: 'GET', path: '/v1/whoami', options: [] },
  list_classes: { method: 'GET', path: '/v1/classes', options: [] },
  describe_class: { method: 'GET', path: '/v1/classes/{class}', options: [] },
  create_record: {
    method: 'POST',
    path: '/v1/classes/{class}/records',
    options: ['done', 'evidence'],
    evidenceIsForWrites: true,
  },
  get_record: {
    method: 'GET',
    path: '/v1/classes/{class}/records/{id}',
    options: ['fields', 'partial', 'archived', 'namespace'],
  },
  list_records: {
    method: 'GET',
    path: '/v1/classes/{class}/records',
    options: ['prefix', 'where', 'search', 'order_by', 'fields', 'limit', 'cursor', 'archived', 'namespace'],
  },
  write: {
    method: 'PATCH',
    path: '/v1/classes/{class}/records/{id}',
    options: ['premises', 'evidence'],
    evidenceIsForWrites: true,
  },
  claim: {
    method: 'POST',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/claim',
    options: ['lease_seconds', 'evidence', 'token'],
  },
  claim_next: {
    method: 'POST',
    path: '/v1/classes/{class}/tasks/{field}/claim-next',
    options: ['where', 'lease_seconds', 'evidence', 'max_attempts', 'fields', 'wait', 'token'],
  },
  renew: { method: 'POST', path: '/v1/classes/{class}/records/{id}/tasks/{field}/renew', options: ['lease_seconds'] },
  release: {
    method: 'POST',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/release',
    options: [
      'done',
      'failed',
      'unstarted',
      'evidence',
      'retry_after_seconds',
      'until',
      'writes',
      'premises',
      'reopen',
    ],
  },
  reopen: {
    method: 'POST',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/reopen',
    options: ['evidence', 'resume'],
  },
  cancel: {
    method: 'POST',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/cancel',
    options: ['version', 'evidence'],
  },
  save_step: {
    method: 'PUT',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/steps/{name}',
    options: ['writes', 'premises', 'evidence'],
    evidenceIsForWrites: true,
  },
  list_steps: { method: 'GET', path: '/v1/classes/{class}/records/{id}/tasks/{field}/steps', options: [] },
  create_children: { method: 'POST', path: '/v1/classes/{class}/records/{id}/tasks/{field}/children', options: [] },
  list_children: {
    method: 'GET',
    path: '/v1/classes/{class}/records/{id}/tasks/{field}/children',
    options: ['name', 'state', 'fields', 'overview', 'limit', 'cursor'],
  },
  count_tasks: { method: 'GET', path: '/v1/classes/{class}/tasks/{field}', options: ['by', 'limit', 'cursor'] },
  task_errors: {
    method: 'GET',
    path: '/v1/classes/{class}/tasks/{field}/errors',
    options: ['where', 'prefix', 'state'],
  },
  reopen_many: {
    method: 'POST',
    path: '/v1/classes/{class}/tasks/{field}/reopen-many',
    options: ['where', 'prefix', 'error', 'exact', 'resume', 'evidence', 'dry_run', 'cursor'],
  },
  cancel_many: {
    method: 'POST',
    path: '/v1/classes/{class}/tasks/{field}/cancel-many',
    options: ['where', 'prefix', 'error', 'exact', 'evidence', 'dry_run', 'cursor'],
  },
  pause: { method: 'POST', path: '/v1/classes/{class}/tasks/{field}/pause', options: ['evidence'] },
  resume: { method: 'POST', path: '/v1/classes/{class}/tasks/{field}/resume', options: ['evidence'] },
  delete_record: { method: 'DELETE', path: '/v1/classes/{class}/records/{id}', options: ['archived', 'version'] },
  checkpoint: { method: 'PUT', path: '/v1/classes/{class}/records/{id}/checkpoints/{role}', options: ['premises'] },
  history: {
    method: 'GET',
    path: '/v1/classes/{class}/records/{id}/history',
    options: ['field', 'limit', 'cursor', 'order', 'wait', 'archived', 'namespace'],
  },
  class_history: {
    method: 'GET',
    path: '/v1/classes/{class}/history',
    options: ['prefix', 'field', 'limit', 'cursor', 'order', 'before', 'wait', 'namespace'],
  },
  batch: { method: 'POST', path: '/v1/classes/{class}/batch', options: ['atomic'] },
} as const;

export type OperationName = keyof typeof ROUTES;

/** Calls an operation with these inputs, and with those of the options that it takes. */
export type Invoke = <Answer>(name: OperationName, given: object, options: SendOptions) => Promise<Answer>;

/** The inputs and the answer of each operation that a batch can hold. */
export interface BatchOperations<Shape extends ClassShape> {
  describe_class: { given: DescribeOptions; answer: ClassDescription };
  create_record: { given: { id: string; writes?: Writes<Shape> } & CreateOptions; answer: ContextRecord<Shape> };
  get_record: { given: { id: string } & GetOptions<Shape>; answer: ContextRecord<Shape> };
  list_records: { given: ListOptions<Shape>; answer: RecordPage<Shape> };
  write: { given: { id: string; writes: Writes<Shape> } & WriteOptions; answer: Written };
  claim: { given: { id: string; field: Shape['tasks'] } & LeaseOptions; answer: Lease };
  claim_next: { given: { field: Shape['tasks'] } & ClaimNextOptions<Shape>; answer: NextTask<Shape> | null };
  renew: { given: { id: string; field: Shape['tasks']; version: number } & RenewOptions; answer: Lease };
  release: { given: { id: string; field: Shape['tasks']; version: number } & ReleaseOptions<Shape>; answer: Released };
  reopen: { given: { id: string; field: Shape['tasks']; version?: number } & ReopenOptions; answer: FreeTask };
  cancel: { given: { id: string; field: Shape['tasks'] } & CancelOptions; answer: FreeTask };
  save_step: {
    given: {
      id: string;
      field: Shape['tasks'];
      version: number;
      name: string;
      value: unknown;
    } & SaveStepOptions<Shape>;
    answer: SaveStepAnswer;
  };
  list_steps: { given: { id: string; field: Shape['tasks'] } & ListStepsOptions; answer: ListStepsAnswer };
  list_children: {
    given: { id: string; field: Shape['tasks'] } & ListChildrenOptions<Shape>;
    answer: ChildPage<Shape>;
  };
  count_tasks: { given: { field: Shape['tasks'] } & CountsOptions; answer: TaskCounts };
  pause: { given: { field: Shape['tasks'] } & PauseOptions; answer: PauseAnswer };
  resume: { given: { field: Shape['tasks'] } & ResumeOptions; answer: ResumeAnswer };
  delete_record: { given: { id: string } & DeleteOptions; answer: null };
  checkpoint: {
    given: { id: string; role: Shape['roles']; sections: Record<Shape['sections'], string> } & CheckpointOptions;
    answer: Checkpoint;
  };
  history: { given: { id: string } & HistoryOptions<Shape>; answer: HistoryPage };
  class_history: { given: FeedOptions<Shape>; answer: FeedPage };
}

export function gatewayRoutes(invoke: Invoke) {
  return {
    /** Tells who the token makes you, how strong it is, and your roles in each class. */
    whoami(options: WhoamiOptions = {}): Promise<Caller> {
      return invoke('whoami', {}, options);
    },
  };
}

export class ClassRoutes<Shape extends ClassShape> {
  readonly #invoke: Invoke;

  constructor(invoke: Invoke) {
    this.#invoke = invoke;
  }

  /**
   * Gives a class's fields with their types and modes, the sections of its checkpoints, your roles, and the
   * fields that you may read, write and claim.
   */
  describe(options: DescribeOptions = {}): Promise<ClassDescription> {
    return this.#invoke('describe_class', {}, options);
  }

  /**
   * Creates a record, with its first values if you give any. ALREADY_EXISTS means that someone was first: read
   * that record and work on it.
   */
  create(id: string, writes?: Writes<Shape>, options: CreateOptions = {}): Promise<ContextRecord<Shape>> {
    return this.#invoke('create_record', { id, writes }, options);
  }

  /**
   * Reads a record: each field with its version and writer, task leases, and checkpoints. Keep the versions for
   * your next write. A field with stale_premises was concluded from facts that have changed since.
   */
  get(id: string, options: GetOptions<Shape> = {}): Promise<ContextRecord<Shape>> {
    return this.#invoke('get_record', { id }, options);
  }

  /**
   * Finds a class's records by id prefix, field values, task states or words, in the order of their ids unless
   * you give another. Name the fields that you need. A page may be short: there is more until next_cursor is
   * null.
   */
  list(options: ListOptions<Shape> = {}): Promise<RecordPage<Shape>> {
    return this.#invoke('list_records', {}, options);
  }

  /**
   * Writes fields of a record, all or none. Give each versioned field the expected_version that you read, and
   * name what you relied on as premises. CONFLICT lists what has changed: think again with those values, then
   * write with their versions. LEASE_LOST means that the task is no longer yours: stop working on it.
   */
  write(id: string, writes: Writes<Shape>, options: WriteOptions = {}): Promise<Written> {
    return this.#invoke('write', { id, writes }, options);
  }

  /**
   * Takes a task of a record, so that nobody else does the same job. Claim before you start. Pass the version as
   * a premise of each write, renew before expires_at, and release when you stop. On HELD, BLOCKED, DONE or
   * CLOSED, do other work.
   */
  claim(id: string, task: Shape['tasks'], options: LeaseOptions = {}): Promise<Lease> {
    return this.#invoke('claim', { id, field: task }, options);
  }

  /**
   * Extends your lease on a task, counting from now. The version stays. LEASE_LOST means that it has lapsed or
   * was cancelled: stop working.
   */
  renew(id: string, task: Shape['tasks'], version: number, options: RenewOptions = {}): Promise<Lease> {
    return this.#invoke('renew', { id, field: task, version }, options);
  }

  /**
   * Gives up your lease on a task. Say done if the job is finished, or failed if it went wrong; otherwise anyone
   * may claim it again. Its writes and reopen commit with it or not at all, so a hand-off is one call.
   */
  release(id: string, task: Shape['tasks'], version: number, options: ReleaseOptions<Shape> = {}): Promise<Released> {
    return this.#invoke('release', { id, field: task, version }, options);
  }

  /**
   * Makes a task that is done, failed or cancelled claimable again, and clears its failures. Use it only when the
   * job must be redone. It starts afresh, without its saved steps and children, unless you say resume.
   */
  reopen(id: string, task: Shape['tasks'], version?: number, options: ReopenOptions = {}): Promise<FreeTask> {
    return this.#invoke('reopen', { id, field: task, version }, options);
  }

  /** Closes a task until it is reopened, and ends any lease on it. Its holder is told your evidence. */
  cancel(id: string, task: Shape['tasks'], options: CancelOptions = {}): Promise<FreeTask> {
    return this.#invoke('cancel', { id, field: task }, options);
  }

  /**
   * Saves a result of the task that you hold, so that whoever claims it next gets it under steps and need not pay
   * for it again. The first save of a name stays, and is the answer. Its writes commit with that one only.
   */
  saveStep(
    id: string,
    task: Shape['tasks'],
    version: number,
    name: string,
    value: unknown,
    options: SaveStepOptions<Shape> = {},
  ): Promise<SaveStepAnswer> {
    return this.#invoke('save_step', { id, field: task, version, name, value }, options);
  }

  /** Lists a task's saved steps, oldest first, for those who may claim or manage it. */
  listSteps(id: string, task: Shape['tasks'], options: ListStepsOptions = {}): Promise<ListStepsAnswer> {
    return this.#invoke('list_steps', { id, field: task }, options);
  }

  /**
   * Splits the task that you hold into new records, all or none, and saves their ids as a step, so a repeat
   * creates nothing. Then release with until.children, and when you have claimed the task again, read
   * list_children.
   */
  createChildren(
    id: string,
    task: Shape['tasks'],
    version: number,
    name: string,
    children: {
      /** The class's name. */
      class: string;
      /** Left out, one is made. */
      id?: string;
      /** The task to wait for. Default: the class's only one. */
      task?: string;
      writes?: {
        field: string;
        /** Of the field's type. For an append field, one new entry: any JSON value. */
        value?: unknown;
        /** In place of value: take the value away. */
        unset?: boolean;
        /** For a counter, in place of value: a whole number above 0. */
        add?: number;
        /** The version you read. A versioned field needs it unless it was never set (0). Appends and adds ignore it. */
        expected_version?: number;
        /** What you relied on: a log line, a link, a measurement. Some fields require it. */
        evidence?: string;
      }[];
    }[],
    options: CreateChildrenOptions = {},
  ): Promise<CreateChildrenAnswer> {
    return this.#invoke('create_children', { id, field: task, version, name, children }, options);
  }

  /** Counts a class's records by the state of one task. */
  counts(task: Shape['tasks'], options: CountsOptions = {}): Promise<TaskCounts> {
    return this.#invoke('count_tasks', { field: task }, options);
  }

  /** Groups the tasks in one state by the cause in their last_error, the largest group first. */
  errors(task: Shape['tasks'], options: ErrorsOptions<Shape> = {}): Promise<ErrorGroups> {
    return this.#invoke('task_errors', { field: task }, options);
  }

  /**
   * Reopens the task on every record where it is in this state. Each call takes a page, oldest first: there is
   * more until next_cursor is null.
   */
  reopenMany(
    task: Shape['tasks'],
    state: 'failed' | 'cancelled' | 'done' | 'delayed' | 'waiting',
    options: ReopenManyOptions<Shape> = {},
  ): Promise<ChangedTasks> {
    return this.#invoke('reopen_many', { field: task, state }, options);
  }

  /**
   * Cancels the task on every record where it is in this state. Each call takes a page, oldest first: there is
   * more until next_cursor is null.
   */
  cancelMany(
    task: Shape['tasks'],
    state: 'ready' | 'held' | 'delayed' | 'waiting' | 'blocked' | 'failed',
    options: CancelManyOptions<Shape> = {},
  ): Promise<ChangedTasks> {
    return this.#invoke('cancel_many', { field: task, state }, options);
  }

  /** Stops all claims of this task until it is resumed. Leases that are live run on. */
  pause(task: Shape['tasks'], options: PauseOptions = {}): Promise<PauseAnswer> {
    return this.#invoke('pause', { field: task }, options);
  }

  /** Lets a paused task be claimed again. */
  resume(task: Shape['tasks'], options: ResumeOptions = {}): Promise<ResumeAnswer> {
    return this.#invoke('resume', { field: task }, options);
  }

  /** Deletes a record with its history, for good. HELD while one of its tasks is: cancel that first. */
  delete(id: string, options: DeleteOptions = {}): Promise<void> {
    return this.#invoke('delete_record', { id }, options);
  }

  /**
   * Saves your role's notes on a record, in place of its last ones, so that another agent can take over. Some
   * classes require one before status may become resolved.
   */
  checkpoint(
    id: string,
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options: CheckpointOptions = {},
  ): Promise<Checkpoint> {
    return this.#invoke('checkpoint', { id, role, sections }, options);
  }

  /**
   * Lists a record's changes, oldest first: who changed what, when and on what evidence. To follow a record, pass
   * the last next_cursor together with wait.
   */
  history(id: string, options: HistoryOptions<Shape> = {}): Promise<HistoryPage> {
    return this.#invoke('history', { id }, options);
  }

  /**
   * Lists the changes to all records of a class, each once, with lapsed leases and records that expired or were
   * deleted. To follow the class, pass the last next_cursor together with wait, and do not list it again.
   */
  feed(options: FeedOptions<Shape> = {}): Promise<FeedPage> {
    return this.#invoke('class_history', {}, options);
  }
}
