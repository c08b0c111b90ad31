import { nearest } from '../../nearest.ts';
import { hasType, isScalar, RECORD_VARIABLES, type RecordCondition, type ValueField } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import type { DeclaredFields } from './rules.ts';
import { validateValue } from './value.ts';

/** Each call of the role reads them all. */
const MOST_CONDITIONS = 8;

/** A role's `records`. Whatever may be a slip is an error, since a role without them holds on every record. */
export function validateRoleRecords(
  role: SpecValue,
  identities: string[],
  declared: DeclaredFields,
): RecordCondition[] {
  const records = role.at('records');
  const entries = records.entries();
  if (records.value === null || (entries.length === 0 && hasType(records.value, 'object'))) {
    records.error('needs at least one field. Leave it out for a role that holds on all records');
  }
  if (entries.length > MOST_CONDITIONS) records.error(`names more than ${MOST_CONDITIONS} fields`);
  return entries.flatMap(([name, spec]) => {
    const field = spec.isKeyAmong(declared, 'a field') ? declared.get(name) : undefined;
    if (!field) return [];
    if (!('type' in field) || !isScalar(field.type)) {
      return spec.error(`${quote(name)} is not a string, number, integer, boolean or time field`) ?? [];
    }
    if (!field.immutable) {
      return spec.error(`${quote(name)} needs "immutable: true", since a record cannot change hands`) ?? [];
    }
    if (typeof spec.value === 'string' && spec.value.startsWith('$')) {
      return validateVariable(spec, field, identities) ?? [];
    }
    validateValue(spec, field);
    return { field: name, value: spec.value };
  });
}

function validateVariable(spec: SpecValue, field: ValueField, identities: string[]): RecordCondition | undefined {
  const given = String(spec.value);
  const variable = RECORD_VARIABLES.find((name) => `$${name}` === given);
  if (!variable) {
    const meant = nearest(given.slice(1), [...RECORD_VARIABLES]);
    return spec.error(`${quote(given)} is not $name, $group or $tenant${meant ? ` (did you mean "$${meant}"?)` : ''}`);
  }
  if (field.type !== 'string')
    return spec.error(`${given} is a string, but ${quote(field.name)} is of type ${field.type}`);
  const other = (allowed: RegExp): string | undefined => identities.find((pattern) => !allowed.test(pattern));
  const lacking = { name: undefined, group: other(/^(oidc|group):/), tenant: other(/^tenant:/) }[variable];
  if (lacking) spec.warn(`${quote(lacking)} has no ${variable}, so for it the role holds on no record`);
  const chooser = variable === 'name' && identities.find((pattern) => /^tenant:.*\*$/.test(pattern));
  if (chooser) spec.warn(`the tenant of ${quote(chooser)} can give an account any name: $tenant keeps tenants apart`);
  return { field: field.name, variable };
}
