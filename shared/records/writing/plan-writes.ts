import type { AppendField, Field, TaskField, ValueField } from '../../classes/context-class.ts';
import { misfitOf } from '../../schemas/value-schema.ts';
import { type Access, checkStrength, isInScope, scopedField } from '../access.ts';
import { parseExactJson } from '../exact-json.ts';
import { type CreationGrantArgs, creationGrantArgs } from '../grants.ts';
import { checkId } from '../ids.ts';
import { formatPath, type InputPath, invalidAt } from '../input-path.ts';
import { isJsonText } from '../json-text.ts';
import { LIMITS } from '../limits.ts';
import { quote, Refusal } from '../refusal.ts';
import { type Author, type EventBody, slotOf } from '../slots.ts';
import { checkEnum, checkSize, checkStorable, fieldDigest, typedValue } from '../values.ts';
import type { FileInfo } from '../views/file-answers.ts';
import { type Conditions, type Premise, planPremises } from './premises.ts';

export interface Write {
  field: string;
  value?: unknown;
  unset?: boolean;
  add?: number;
  expected_version?: number;
  evidence?: string;
}

export interface Writer {
  author: Author;
  /** Read a string that is given to a field of another type as JSON. */
  fromText: boolean;
  isCreating?: true;
  /** The key of the bytes that the gateway has stored for this write. */
  upload?: string;
}

export interface WritePlan extends Conditions, CreationGrantArgs {
  writes: { slot: string; body: string; digest?: string; add?: number }[];
  /** Without it, the database checks no counter's maximum. */
  has_adds?: true;
  upload?: string;
  upload_bytes?: number;
  /** The roles that must have saved one. */
  checkpoints?: string[];
  /** The fields in the middle of a chain of approvals that must have a value. */
  approvals?: string[];
  /** The new ids of `dependsOn` fields, which must close no circle. `path` is where the request has them. */
  dependencies?: { slot: string; ids: string[]; path: string }[];
}

/**
 * Applies every rule that needs no stored state, and leaves the rest as conditions for the database. `released` is the
 * task whose release carries the writes.
 */
export function planWrites(
  access: Access,
  writer: Writer,
  writes: Write[],
  premises?: Premise[],
  released?: string,
): WritePlan {
  const values = new Map<string, unknown>();
  const names = writes.map(({ field }) => field);
  const { remembered, conditions } = planPremises(access, premises, names);
  const plan: WritePlan = { premises: conditions.premises, fences: conditions.fences, writes: [] };
  if (writer.isCreating) Object.assign(plan, creationGrantArgs(access, names));
  const { by, strength, worker } = writer.author;

  for (const [index, write] of writes.entries()) {
    const field = writableField(access, write.field, ['writes', index, 'field']);
    checkStrength(access, strength, field);
    const slot = slotOf(field);
    const at = ['writes', index];
    const add = writer.upload ? undefined : checkedAdd(field, write, at);
    const unset = (!add && isUnset(field, write, at)) || undefined;
    const value = add || unset ? undefined : checkedValue(field, write.value, [...at, 'value'], writer);
    if (writer.upload) Object.assign(plan, { upload: writer.upload, upload_bytes: (value as FileInfo).size });
    const evidence = checkedEvidence(field, write.evidence, [...at, 'evidence']);
    const event: EventBody = {
      action: 'write',
      by,
      strength,
      worker,
      value,
      file: writer.upload,
      add,
      unset,
      evidence,
      premises: remembered,
    };
    const body = JSON.stringify(event);
    values.set(field.name, value);

    if (field.fencedBy !== undefined && !plan.fences.some((fence) => fence.field === field.fencedBy)) {
      plan.fences.push({ field: field.fencedBy });
    }
    if (field.mode === 'append') {
      plan.writes.push({ slot, body });
      continue;
    }
    if (field.immutable && !writer.isCreating) {
      const message = `The field ${quote(field.name)} is immutable: it is set when a record is created, or never.`;
      throw new Refusal('INVALID_VALUE', message, { path: formatPath([...at, 'field']) });
    }
    if (names.indexOf(field.name) < index) {
      throw invalidAt(['writes', index, 'field'], `names ${quote(field.name)} again. Write it once in a call.`);
    }
    if (add) {
      plan.writes.push({ slot, body, add });
      plan.has_adds = true;
      continue;
    }
    plan.writes.push({ slot, body, digest: unset ? undefined : fieldDigest(field, value) });
    if (!unset) {
      checkReliance(access, field, premises ?? [], index);
      checkPremisesSurvive(access, field, writes, index);
      const links = field.reliesOn?.filter((name) => !names.includes(name) && reliedOnBy(access, name).size > 0) ?? [];
      if (links.length > 0) plan.approvals = [...new Set([...(plan.approvals ?? []), ...links])];
    }
    if (Array.isArray(value) && value.length > 0 && holdsDependencies(access, field)) {
      plan.dependencies ??= [];
      plan.dependencies.push({ slot, ids: dependencyIds(value, [...at, 'value']), path: formatPath([...at, 'value']) });
    }
    // A premise on the field says as well which version the writer has seen.
    const needsVersion = field.mode === 'versioned' && !premises?.some((premise) => premise.field === field.name);
    const version = write.expected_version ?? (needsVersion ? 0 : undefined);
    if (version !== undefined) plan.premises.push({ slot, version });
    const { required } = access.spec.checkpoint;
    if (field.name === 'status' && value === 'resolved' && required.length > 0) plan.checkpoints = required;
  }
  for (const fence of plan.fences) {
    const task = access.fields.get(fence.field);
    if (task?.mode === 'task' && task.name !== released) checkConditionsSurvive(access, task, values, names);
  }
  return plan;
}

export function versionsByField(writes: Write[], versions: number[]): Record<string, number> {
  return Object.fromEntries(writes.map(({ field }, index) => [field, versions[index] ?? 0]));
}

/** Undefined unless the field is a counter. A model may fill in every key, so null, false and 0 count as left out. */
function checkedAdd({ name, mode }: Field, { value, unset, add }: Write, at: InputPath): number | undefined {
  if (mode !== 'counter') {
    if (add) throw invalidAt([...at, 'add'], `is only for a counter, and ${quote(name)} is not one. Give value.`);
    return undefined;
  }
  if (unset || (value !== undefined && value !== null)) {
    const problem = `cannot be used on the counter ${quote(name)}, which only grows. Give add.`;
    throw invalidAt([...at, unset ? 'unset' : 'value'], problem);
  }
  if (add !== undefined && Number.isSafeInteger(add) && add > 0) return add;
  throw invalidAt(
    [...at, 'add'],
    `must be a whole number from 1 to ${Number.MAX_SAFE_INTEGER}, for the counter ${quote(name)}.`,
  );
}

function isUnset(field: ValueField | AppendField, { value, unset }: Write, at: InputPath): boolean {
  if (!unset) {
    if (value === undefined) throw invalidAt([...at, 'value'], 'is required.');
    return false;
  }
  if (field.mode === 'append')
    throw invalidAt([...at, 'unset'], `cannot be used on the append field ${quote(field.name)}.`);
  // A model may fill in every key, and no value is null.
  if (value !== undefined && value !== null) throw invalidAt([...at, 'unset'], 'goes in place of value. Give one.');
  return true;
}

function checkReliance(access: Access, { name, reliesOn }: ValueField, premises: Premise[], index: number): void {
  const unnamed = reliesOn?.filter((relied) => !premises.some(({ field }) => field === relied)) ?? [];
  if (unnamed.length === 0) return;
  const at = ['writes', index, 'field'];
  if (!unnamed.every((relied) => access.read.has(relied))) {
    throw invalidAt(
      at,
      `names ${quote(name)}, which relies on a field that you may not read, and so cannot name as a premise.`,
    );
  }
  const advice = 'Read the record, and name each in premises with the version that you read.';
  throw invalidAt(at, `names ${quote(name)}, which relies on ${unnamed.map(quote).join(', ')}. ${advice}`);
}

/** In a chain of approvals, a call must not set one while its other writes unset the one that this relies on. */
function checkPremisesSurvive(access: Access, { name, reliesOn }: ValueField, writes: Write[], index: number): void {
  for (const premise of reliesOn ?? []) {
    const beneath = reliedOnBy(access, premise);
    const own = writes.find(({ field }) => field === premise);
    if (beneath.size === 0 || (own && !own.unset)) continue;
    const cause = (own ?? writes.find(({ field }) => beneath.has(field)))?.field;
    if (cause === undefined) continue;
    const problem = `names ${quote(name)}, which relies on ${quote(premise)}, and writing ${quote(cause)} unsets that.`;
    throw invalidAt(['writes', index, 'field'], `${problem} Write ${quote(name)} once ${quote(premise)} is set again.`);
  }
}

/** The fields whose change unsets this one, directly or through others. */
export function reliedOnBy(access: Access, name: string): Set<string> {
  const directly = (one: string): string[] =>
    (access.fields.get(one) as Partial<ValueField> | undefined)?.reliesOn ?? [];
  const beneath = new Set(directly(name));
  // A set visits what is added to it on the way.
  for (const one of beneath) for (const next of directly(one)) beneath.add(next);
  return beneath;
}

/** A write under a task's fence must not end that very lease, by breaking the task's `when`. */
function checkConditionsSurvive(access: Access, task: TaskField, values: Map<string, unknown>, names: string[]): void {
  for (const condition of task.when ?? []) {
    const beneath = reliedOnBy(access, condition.field);
    const index = values.has(condition.field)
      ? names.findIndex((name) => name === condition.field && !condition.values.includes(values.get(name)))
      : names.findIndex((name) => beneath.has(name));
    if (index < 0) continue;
    const path = formatPath(['writes', index]);
    const problem = `${path} would break the condition of the task ${quote(task.name)}, and so end the lease that fences it.`;
    throw new Refusal(
      'INVALID_VALUE',
      `${problem} Nothing was written. If the value must change, give the task up: it then waits until its condition holds again.`,
      { path },
    );
  }
}

function holdsDependencies({ spec }: Access, { name }: Field): boolean {
  return spec.fields.some((task) => task.mode === 'task' && task.dependsOn === name);
}

function dependencyIds(items: unknown[], at: InputPath): string[] {
  if (items.length > LIMITS.dependencies) {
    throw invalidAt(at, `has ${items.length} ids; a record can depend on at most ${LIMITS.dependencies}.`);
  }
  const ids = items.map((item, index) => {
    if (typeof item !== 'string') throw invalidAt([...at, index], "must be a record's id, as a string.");
    checkId(item, [...at, index]);
    return item;
  });
  return [...new Set(ids)];
}

function writableField(access: Access, name: string, at: InputPath): ValueField | AppendField {
  const isTask = access.fields.get(name)?.mode === 'task' && isInScope(access, name);
  const field = isTask ? undefined : scopedField(access, 'write', name, at);
  if (field && field.mode !== 'task') return field;
  const message = `${quote(name)} is a task, which has no value. Claim, renew or release it.`;
  throw new Refusal('INVALID_VALUE', message, { path: formatPath(at) });
}

function checkedValue(field: ValueField | AppendField, given: unknown, at: InputPath, writer: Writer): unknown {
  if (writer.upload) {
    if (field.mode !== 'append' && field.type === 'file') return given;
    throw invalidAt(['field'], `names ${quote(field.name)}, which is not of the type file. Write its value.`);
  }
  const { fromText } = writer;
  const value = field.mode === 'append' ? entryOf(field, given, at, fromText) : typedValue(field, given, at, fromText);
  checkStorable(value, at);
  checkSize(value, at);
  if (field.mode !== 'append') checkEnum(field, value, at);
  const misfit = field.schema && misfitOf(field.schema, value);
  if (misfit)
    throw invalidAt([...at, ...misfit.path], `${misfit.problem}, by the schema of the field ${quote(field.name)}.`);
  return value;
}

/** A model gives each entry as text. That is read as JSON if the field's schema does not take it as it is. */
function entryOf({ schema }: AppendField, given: unknown, at: InputPath, fromText: boolean): unknown {
  if (!fromText || !schema || typeof given !== 'string' || !isJsonText(given)) return given;
  return misfitOf(schema, given) ? parseExactJson(given, at) : given;
}

/** Blank evidence counts as none. */
export function givenEvidence(evidence: string | undefined, at: InputPath): string | undefined {
  if (!evidence?.trim()) return undefined;
  checkSize(evidence, at);
  return evidence;
}

export function checkedEvidence(field: Field, evidence: string | undefined, at: InputPath): string | undefined {
  const given = givenEvidence(evidence, at);
  if (given !== undefined || !field.evidenceRequired) return given;
  const path = formatPath(at);
  const message = `The field ${quote(field.name)} needs evidence. Say in ${path} what you relied on: a log line, a link.`;
  throw new Refusal('EVIDENCE_REQUIRED', message, { path });
}
