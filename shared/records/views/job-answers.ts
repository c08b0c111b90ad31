import * as v from 'valibot';
import { recordSchema, TASK_STATES, versionsSchema } from './answers.ts';

export const savedStepSchema = v.object({
  value: v.pipe(v.unknown(), v.description('That of the first save.')),
  versions: v.optional(v.pipe(versionsSchema.entries.versions, v.description('Of the writes, if this was the first.'))),
});
export const stepsSchema = v.object({
  steps: v.array(v.object({ name: v.string(), value: v.unknown(), at: recordSchema.entries.created_at })),
});
export const childIdsSchema = v.object({ ids: v.array(v.string()) });

export const CHILD_STATES = [...TASK_STATES, 'missing'] as const;

const time = recordSchema.entries.created_at;

const childSchema = v.object({
  class: v.string(),
  id: v.string(),
  state: v.picklist(CHILD_STATES),
  ended: v.pipe(v.boolean(), v.description('Also true of one that is blocked by a failed or cancelled task.')),
  last_error: v.optional(v.string()),
  record: v.optional(recordSchema),
  created_at: v.optional(v.pipe(time, v.description('With overview, as are changed_at and parent_tasks.'))),
  changed_at: v.optional(v.pipe(time, v.description("The last event of the child's task."))),
  parent_tasks: v.optional(v.pipe(v.array(v.string()), v.description('Those of its tasks that have made children.'))),
});
export const childPageSchema = v.object({
  children: v.array(childSchema),
  next_cursor: v.nullable(v.string()),
  counts: v.optional(
    v.pipe(
      v.record(v.string(), v.pipe(v.number(), v.integer())),
      v.description('With overview: how many are in each state, on all pages and whatever state was asked for.'),
    ),
  ),
});

export type ChildView = v.InferOutput<typeof childSchema>;
