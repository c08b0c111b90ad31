import * as v from 'valibot';
import { historySchema } from './answers.ts';

const { entries: recordEvent } = historySchema.entries.events.item;

const feedEventSchema = v.object({
  id: v.string(),
  ...recordEvent,
  action: v.picklist([...recordEvent.action.options, 'lapse', 'wake', 'expire', 'delete']),
  by: v.optional(v.pipe(v.string(), v.description('Absent from lapse, wake and expire.'))),
  strength: v.optional(recordEvent.strength),
  owner: v.optional(
    v.pipe(v.string(), v.description('Whose lease lapsed. Absent if a deadline passed while nobody held the task.')),
  ),
  cause: v.optional(v.picklist(['timeout', 'deadline'])),
});

export const feedSchema = v.object({
  events: v.array(feedEventSchema),
  next_cursor: v.string(),
  more: v.optional(v.pipe(v.literal(true), v.description('Ask again at once, even if this page is empty.'))),
  next_before: v.optional(
    v.pipe(v.number(), v.integer(), v.description('With order=newest: pass it as before, for earlier events.')),
  ),
});

export type FeedEventView = v.InferOutput<typeof feedEventSchema>;
export type FeedPage = v.InferOutput<typeof feedSchema>;
