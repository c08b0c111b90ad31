import type { Field } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import type { DeclaredFields } from './rules.ts';

export const EDIT_KEYS = {
  renamedFrom: "The field's former name, whose data it takes over.",
  onExisting: 'For a task: with `done`, the edit that adds it marks it done on the records that exist.',
};

/** Adds the keys that say what a new field means for the records that exist. */
export function validateEditKeys(entries: [string, SpecValue][], declared: DeclaredFields): void {
  const heirs = new Map<string, string>();
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (!field) continue;
    addOnExisting(field, spec.at('onExisting'));

    const renamedFrom = spec.at('renamedFrom');
    const former = renamedFrom.text();
    if (former === undefined) continue;
    renamedFrom.checkName(former);
    const heir = heirs.get(former);
    if (declared.has(former)) {
      renamedFrom.error(
        `${quote(former)} is still a field: finish the rename and remove this key before reusing the name`,
      );
    } else if (heir !== undefined) renamedFrom.error(`${quote(former)} is already renamed to ${quote(heir)}`);
    heirs.set(former, name);
    field.renamedFrom = former;
  }
}

function addOnExisting(field: Field, spec: SpecValue): void {
  if (!spec.present) return;
  if (field.mode !== 'task') spec.error('only a task field has onExisting');
  else if (spec.oneOf(['done'], 'a state for existing records')) field.onExisting = 'done';
}
