import { createContext } from 'hono/jsx/dom';
import type {
  ClassClient,
  ClassDescription,
  ContextRecord,
  FieldDescription,
  Strength,
} from '../../../../../clients/typescript/src/index.ts';

const STRENGTHS: Strength[] = ['shared-secret', 'issuer-declared', 'sa-bound', 'pod-bound'];
const TITLE_FIELDS = ['title', 'subject', 'name', 'summary'];

/** A class as the signed-in person has it. Every page of a class is given one. */
export interface ClassView {
  records: ClassClient;
  /** Absent for a deleted class, whose records can still be read. */
  description?: ClassDescription;
  strength: Strength;
}

/** The class of the page, or of the dialog. */
export const CurrentClass = createContext<ClassView | undefined>(undefined);

export type NamedField = FieldDescription & { name: string };

/** With only the scopes of those roles that hold on this record. A field that it does not show rules out no role. */
export function viewOn(view: ClassView, { fields }: ContextRecord): ClassView {
  const { description } = view;
  if (!description?.records) return view;
  const matches = ([name, values]: [string, unknown[]]): boolean =>
    !Object.hasOwn(fields, name) || values.includes(fields[name]?.value);
  const holding = description.roles
    .filter((role) => Object.entries(description.records?.[role] ?? {}).every(matches))
    .flatMap((role) => description.access[role] ?? []);
  const union = (verb: 'read' | 'write' | 'claim' | 'manage'): string[] => holding.flatMap((role) => role[verb] ?? []);
  const scopes = {
    read: union('read'),
    write: union('write'),
    claim: union('claim'),
    manage: union('manage'),
    delete: holding.some((role) => role.delete) || undefined,
  };
  return { ...view, description: { ...description, scopes } };
}

/** Those that `viewOn` goes by. */
export function limitingFields(view: ClassView): string[] {
  const names = Object.values(view.description?.records ?? {}).flatMap(Object.keys);
  return readableFields(view).flatMap(({ name }) => (names.includes(name) ? name : []));
}

export function readableFields({ description }: ClassView): NamedField[] {
  return fieldsOf(description).filter(({ name }) => description?.scopes.read.includes(name));
}

export function taskFields(view: ClassView): NamedField[] {
  return readableFields(view).filter(({ mode }) => mode === 'task');
}

/** The field, if any, that says in words what a record is about. */
export function titleField(view: ClassView): string | undefined {
  const texts = readableFields(view).filter(({ type }) => type === 'string');
  return TITLE_FIELDS.find((title) => texts.some(({ name }) => name === title));
}

/** The console holds no lease, so it cannot write a fenced field. Nor can anyone rely on what they cannot read. */
export function writableFields(view: ClassView): NamedField[] {
  const { write = [], read = [] } = view.description?.scopes ?? {};
  return fieldsOf(view.description).filter(
    (field) =>
      write.includes(field.name) &&
      field.mode !== 'task' &&
      !field.immutable &&
      field.fenced_by === undefined &&
      (field.relies_on ?? []).every((premise) => read.includes(premise)) &&
      isStrongEnough(view, field),
  );
}

export function mayCancel(view: ClassView, task: string): boolean {
  return hasTaskScope(view, 'manage', task);
}

/** A pause holds for every record, so it takes a role that does. */
export function mayPause(view: ClassView, task: string): boolean {
  const { roles = [], access = {} } = view.description ?? {};
  return mayCancel(view, task) && roles.some((role) => !access[role]?.limited && access[role]?.manage?.includes(task));
}

export function mayReopen(view: ClassView, task: string): boolean {
  return hasTaskScope(view, 'manage', task) || hasTaskScope(view, 'claim', task);
}

export function maySeeSteps({ description }: ClassView, task: string): boolean {
  const { claim = [], manage = [] } = description?.scopes ?? {};
  return claim.includes(task) || manage.includes(task);
}

export function mayDelete(view: ClassView): boolean {
  return view.description?.scopes.delete === true && isStrongEnough(view, view.description);
}

/** Changes when what the person may read does, and with it what a page must load. */
export function scopeKey({ description }: ClassView): string {
  return JSON.stringify([description?.scopes.read, description?.records]);
}

function fieldsOf(description: ClassDescription | undefined): NamedField[] {
  return Object.entries(description?.fields ?? {}).map(([name, field]) => ({ ...field, name }));
}

function hasTaskScope(view: ClassView, verb: 'claim' | 'manage', task: string): boolean {
  const field = view.description?.fields[task];
  return field !== undefined && Boolean(view.description?.scopes[verb]?.includes(task)) && isStrongEnough(view, field);
}

function isStrongEnough({ strength }: ClassView, rule: { min_identity_strength: Strength }): boolean {
  return STRENGTHS.indexOf(strength) >= STRENGTHS.indexOf(rule.min_identity_strength);
}
