import type { Field } from '../../classes/context-class.ts';
import { type Access, accessOn, fieldsFor, scopedField } from '../access.ts';
import type { StoredFeedEvent } from '../feed-position.ts';
import { checkpointSlot, RECORD_SLOT, type StoredEvent, slotOf, splitSlot, utc } from '../slots.ts';
import type { EventView } from './answers.ts';
import type { FeedEventView } from './feed-answers.ts';

/** The slot of `expire` and `delete`, which outlive their record. */
const GONE_SLOT = 'gone';

/** Whoever reads a task sees its calls to upstreams. */
function slotsOf(field: Field): string[] {
  return field.mode === 'task' ? [slotOf(field), `call:${field.name}`] : [slotOf(field)];
}

/** The slots whose events the caller may see in a record's history: all, or those of one field. */
export function visibleSlots(access: Access, field?: string): string[] {
  if (field !== undefined) return slotsOf(scopedField(access, 'read', field, ['field']));
  const checkpoints = access.spec.roles.map(({ name }) => checkpointSlot(name));
  return [RECORD_SLOT, ...fieldsFor(access, 'read').flatMap(slotsOf), ...checkpoints];
}

/** The slots of the events that change a task's state. It begins with its record. */
export function stateSlots(task: string): string[] {
  return [RECORD_SLOT, `task:${task}`, `lapse:${task}`];
}

/** `visibleSlots` for a class's history, which also has what no caller did. */
export function feedSlots(access: Access, field?: string): string[] {
  const slots = visibleSlots(access, field);
  const lapses = slots.map(splitSlot).flatMap(({ kind, name }) => (kind === 'task' ? `lapse:${name}` : []));
  return [...slots, ...lapses, GONE_SLOT];
}

export function viewFeedEvent(access: Access, event: StoredFeedEvent): FeedEventView {
  return { id: event.id, ...viewEvent(accessOn(access, event), event) };
}

/** The event of a visible slot, as one caller may see it. */
export function viewEvent(access: Access, { slot, version, at, body }: StoredEvent): EventView {
  const { kind, name } = splitSlot(slot);
  const { action, value, file: _file, premises: allPremises = [], ...rest } = body;
  const role = kind === 'checkpoint' ? access.spec.roles.find((role) => role.name === name) : undefined;
  const premises = allPremises.flatMap(({ field, version }) => (access.read.has(field) ? [{ field, version }] : []));
  return {
    action,
    field: role || name === '' ? undefined : name,
    role: role?.name,
    version,
    value: role && !access.checkpoints.has(role.name) ? undefined : value,
    ...rest,
    at: utc(at),
    premises: premises.length > 0 ? premises : undefined,
  };
}
