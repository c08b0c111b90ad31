import { type Access, fieldsFor, mayReadCheckpoint } from './access.ts';
import type { EventView } from './answers.ts';
import { checkpointSlot, RECORD_SLOT, type StoredEvent, slotOf, splitSlot, utc } from './slots.ts';

export function visibleSlots(access: Access): string[] {
  const checkpoints = access.spec.roles.map(({ name }) => checkpointSlot(name));
  return [RECORD_SLOT, ...fieldsFor(access, 'read').map(slotOf), ...checkpoints];
}

/** The event of a visible slot, as one caller may see it. */
export function viewEvent(access: Access, { slot, version, at, body }: StoredEvent): EventView {
  const { kind, name } = splitSlot(slot);
  const { action, value, premises: allPremises = [], ...rest } = body;
  const role = kind === 'checkpoint' ? access.spec.roles.find((role) => role.name === name) : undefined;
  const premises = allPremises.flatMap(({ field, version }) => (access.read.has(field) ? [{ field, version }] : []));
  return {
    action,
    field: role || kind === RECORD_SLOT ? undefined : name,
    role: role?.name,
    version,
    value: role && !mayReadCheckpoint(access, role) ? undefined : value,
    ...rest,
    at: utc(at),
    premises: premises.length > 0 ? premises : undefined,
  };
}
