// What clients call things, where that is not what the gateway does. A new operation needs no line here.
import * as v from 'valibot';
import * as answers from '../../shared/records/views/answers.ts';
import { feedSchema } from '../../shared/records/views/feed-answers.ts';
import { fileSchema } from '../../shared/records/views/file-answers.ts';
import { childPageSchema } from '../../shared/records/views/job-answers.ts';
import { changedTasksSchema, errorGroupSchema, errorGroupsSchema } from '../../shared/records/views/repair-answers.ts';

export const CLIENT_NAMES: Record<string, string> = {
  list_classes: 'classes',
  describe_class: 'describe',
  create_record: 'create',
  get_record: 'get',
  list_records: 'list',
  delete_record: 'delete',
  count_tasks: 'counts',
  task_errors: 'errors',
  class_history: 'feed',
};

const [appendState, taskState, valueState] = answers.recordSchema.entries.fields.value.options;
const historyEvent = answers.historySchema.entries.events.item;
const feedEvent = feedSchema.entries.events.item;

// The gateway has one schema for a task that is held and one that is free. Each operation gives only one of the two.
const held = { owner: v.string(), expires_at: v.string() };
const free = { owner: v.null(), expires_at: v.null() };
const lease = v.object({ ...answers.grantedSchema.entries, ...held });
const freeTask = v.object({ ...answers.leaseSchema.entries, ...free });

export const NARROWER_ANSWERS: Record<string, v.GenericSchema> = {
  claim: lease,
  renew: lease,
  reopen: freeTask,
  cancel: freeTask,
};

const byCallers: readonly string[] = historyEvent.entries.action.options;
const recordEvent = v.object({ id: feedEvent.entries.id, ...historyEvent.entries });
const systemEvent = v.object({
  ...feedEvent.entries,
  action: v.picklist(feedEvent.entries.action.options.filter((action) => !byCallers.includes(action))),
});

/** The gateway's schema of each type that has a name, and then a narrower one if clients can rely on that. */
export const TYPE_NAMES: Record<string, [schema: v.GenericSchema, narrower?: v.GenericSchema]> = {
  Strength: [answers.whoamiSchema.entries.strength],
  Caller: [answers.whoamiSchema],
  ClassDescription: [answers.classSchema],
  ClassList: [answers.classListSchema],
  FieldDescription: [answers.classSchema.entries.fields.value],
  Scopes: [answers.classSchema.entries.scopes],
  ContextRecord: [answers.recordSchema],
  ListedRecord: [answers.recordPageSchema.entries.records.item],
  RecordPage: [answers.recordPageSchema],
  ValueState: [valueState],
  AppendState: [appendState],
  AppendEntry: [appendState.entries.entries.item],
  TaskState: [taskState],
  TaskStateName: [taskState.entries.state],
  Dependency: [taskState.entries.waiting_for.wrapped.item],
  TaskCounts: [answers.countsSchema],
  ErrorGroup: [errorGroupSchema],
  ErrorGroups: [errorGroupsSchema],
  ChangedTasks: [changedTasksSchema],
  FileInfo: [fileSchema],
  Checkpoint: [answers.checkpointSchema],
  Premise: [historyEvent.entries.premises.wrapped.item],
  Written: [answers.versionsSchema],
  Lease: [lease],
  FreeTask: [freeTask],
  Released: [answers.releasedSchema, v.object({ ...answers.releasedSchema.entries, ...free })],
  NextTask: [answers.nextTaskSchema, v.object({ ...answers.nextTaskSchema.entries, ...held })],
  Claims: [answers.claimsSchema],
  Child: [childPageSchema.entries.children.item],
  ChildPage: [childPageSchema],
  HistoryEvent: [historyEvent],
  HistoryPage: [answers.historySchema],
  RecordEvent: [recordEvent],
  SystemEvent: [systemEvent],
  FeedEvent: [feedEvent, v.union([recordEvent, systemEvent])],
  FeedPage: [feedSchema],
  Refusal: [answers.errorSchema.entries.error],
  StaleField: [answers.errorSchema.entries.error.entries.stale.wrapped.item],
};
