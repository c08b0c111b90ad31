import { STRENGTHS, type Strength } from '../../identity/principal.ts';
import { isMapping } from '../../manifests/key-path.ts';
import { type Field, VALUE_TYPES, type ValueField, type ValueType } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { COUNTER_KEYS, validateCounters } from './counters.ts';
import { EDIT_KEYS, validateEditKeys } from './edit-keys.ts';
import { INDEX_KEYS, validateIndexes } from './indexes.ts';
import { JOB_KEYS, validateJobKeys } from './job-keys.ts';
import { type DeclaredFields, MOST_RELIED_ON, TASK_RULE_KEYS, validateRules } from './rules.ts';
import { MOST_SCHEMAS, validateSchemas } from './schemas.ts';
import { validateValue } from './value.ts';

type Kind = Pick<ValueField, 'mode' | 'type'> | { mode: 'append' } | { mode: 'task' };

const DEFAULT_LEASE_SECONDS = 300;

export const FIELD_KEYS = {
  type: `For a value: ${VALUE_TYPES.join(', ')}. Otherwise \`append\` or \`task\`.`,
  mode: 'For a value: `versioned`, which a writer replaces only by naming its version; `soft`, where the last write wins; or, for an integer, `counter`.',
  description: 'What the field is for. Callers and their models see it.',
  evidence: 'With `required`, each write, or each claim of a task, must say what it rests on.',
  enum: 'The values that a versioned field allows.',
  schema: `A JSON Schema for an object, an array, or each entry of an append field. At most ${MOST_SCHEMAS} fields.`,
  fencedBy: 'A task of the same record. Only its live holder may write this field.',
  reliesOn: `Up to ${MOST_RELIED_ON} value or append fields. A write of this value must name them as premises, and a change of one of them unsets it.`,
  minIdentityStrength: "Replaces the class's `minIdentityStrength` for this field, upward or downward.",
  ...INDEX_KEYS,
  ...COUNTER_KEYS,
  ...JOB_KEYS,
  lease: `For a task: the length of a lease when the claim names none. Default: \`${DEFAULT_LEASE_SECONDS}s\`.`,
  ...TASK_RULE_KEYS,
  ...EDIT_KEYS,
};

export function validateFields(fields: SpecValue): DeclaredFields {
  const entries = fields.entries();
  if (entries.length === 0 && (!fields.present || isMapping(fields.value))) fields.error('needs at least one field');
  const declared: DeclaredFields = new Map(entries.map(([name, spec]) => [name, validateField(name, spec)]));

  const names = [...declared.keys()];
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    const fencedBy = spec.at('fencedBy');
    if (field?.mode === 'task') {
      if (fencedBy.present) fencedBy.error('a task cannot be fenced by a task');
      continue;
    }
    const fence = fencedBy.oneOf(names, 'a field');
    if (fence === undefined) continue;
    if ((declared.get(fence)?.mode ?? 'task') !== 'task') fencedBy.error(`${quote(fence)} is not a task field`);
    else if (field) field.fencedBy = fence;
  }
  validateRules(entries, declared);
  validateJobKeys(entries, declared);
  validateCounters(entries, declared);
  validateIndexes(entries, declared);
  validateSchemas(entries, declared);
  validateEditKeys(entries, declared);
  return declared;
}

export function validateStrength(strength: SpecValue): Strength | undefined {
  return strength.oneOf(STRENGTHS, 'an identity strength');
}

function validateField(name: string, spec: SpecValue): Field | undefined {
  spec.checkName(name);
  if (name === '*') spec.error('"*" stands for every field, so no field can have that name');
  if (name.includes(',')) spec.warn('a name with "," cannot be used in the "fields" of a URL');
  if (!spec.hasOnly(FIELD_KEYS)) return undefined;

  const kind = validateKind(spec);
  const evidenceRequired = spec.at('evidence').oneOf(['required'], 'an evidence rule') !== undefined;
  const minIdentityStrength = validateStrength(spec.at('minIdentityStrength'));
  const [lease, choices] = [spec.at('lease'), spec.at('enum')];
  const misplacedLease = kind && kind.mode !== 'task' && lease.present;
  const duration = misplacedLease ? lease.error('only a task field has a lease') : lease.duration();
  const described = spec.description();
  if (!kind) return undefined;
  if (choices.present && kind.mode !== 'versioned') choices.error('only a versioned field can have an enum');

  const common = { name, ...described, evidenceRequired, ...(minIdentityStrength && { minIdentityStrength }) };
  if (kind.mode === 'task') return { ...common, ...kind, leaseSeconds: duration?.seconds ?? DEFAULT_LEASE_SECONDS };
  if (kind.mode !== 'versioned' || !choices.present) return { ...common, ...kind };
  return { ...common, ...kind, enum: validateEnum(choices, kind.type) };
}

function validateKind(spec: SpecValue): Kind | undefined {
  const [typeSpec, modeSpec] = [spec.at('type'), spec.at('mode')];
  const type = typeSpec.oneOf([...VALUE_TYPES, 'append', 'task'], 'a type');
  const mode = modeSpec.oneOf(['versioned', 'soft', 'counter', 'append', 'task'], 'a mode');
  if ((typeSpec.present && !type) || (modeSpec.present && !mode)) return undefined;

  if (mode === 'counter') {
    return type === 'integer' ? { mode, type } : typeSpec.error('must be integer for a counter');
  }
  if (type === undefined) {
    if (mode === 'append' || mode === 'task') return { mode };
    return typeSpec.error(`is required: one of ${[...VALUE_TYPES, ...(mode ? [] : ['append', 'task'])].join(', ')}`);
  }
  if (type === 'append' || type === 'task') {
    if (mode === undefined || mode === type) return { mode: type };
    return modeSpec.error(`mode ${mode} disagrees with type ${type}, which implies its own mode: remove one of them`);
  }
  if (mode === 'versioned' || mode === 'soft') return { mode, type };
  if (mode === undefined) return modeSpec.error(`is required for type ${type}: versioned or soft`);
  return modeSpec.error(`mode ${mode} disagrees with type ${type}: use versioned or soft, or remove the type`);
}

function validateEnum(choices: SpecValue, type: ValueType): unknown[] {
  const members = choices.items();
  if (Array.isArray(choices.value) && members.length === 0) choices.error('cannot be empty');
  for (const member of members) validateValue(member, { type });
  return members.map((member) => member.value);
}
