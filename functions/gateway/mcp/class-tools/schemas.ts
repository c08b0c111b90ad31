// Each schema here has one `type`, and no union or null, since some provider refuses each of those. Strict mode makes
// every property required, so each optional one has a value that means "none": "", 0, false or an empty list.
import type { JsonSchema } from '@valibot/to-json-schema';
import {
  type AppendField,
  type Field,
  isPlainValue,
  type ValueField,
} from '../../../../shared/classes/context-class.ts';
import { type Access, fieldsFor } from '../../../../shared/records/access.ts';
import { readableTasks, reopenableTasks } from '../catalog.ts';
import type { Properties } from '../tools.ts';
import { fieldProperties, propertyNames } from './property-names.ts';

type Writable = ValueField | AppendField;

/** OpenAI counts each use of a member against its limit of 1,000 for a tool. */
const MOST_ENUM_MEMBERS = 50;
const TEXT: JsonSchema = { type: 'string' };
/** A child may be of any class, so its values are text, which is read by each field's type. */
const CHILD_WRITE: JsonSchema = {
  type: 'object',
  properties: { field: TEXT, value: TEXT },
  required: ['field', 'value'],
};
const CHILD: JsonSchema = {
  type: 'object',
  properties: { class: TEXT, id: TEXT, task: TEXT, writes: { type: 'array', items: CHILD_WRITE } },
  required: ['class'],
};

/** What takes the place of one argument of /mcp, which may be nothing or several. */
export function typedByClass(access: Access, tool: string, name: string, general: JsonSchema): Properties {
  const readable = fieldsFor(access, 'read');
  switch (name) {
    case 'class':
      return {};
    case 'id': {
      // Many hosts show a model no instructions, so the tool that every role has tells of the class too.
      const about = tool === 'get_record' && aboutClass(access);
      const pattern = tool === 'create_record' && access.spec.idPattern && `Matches ${access.spec.idPattern}`;
      return { id: { ...TEXT, description: sentences(about, pattern) } };
    }
    case 'field': {
      const tasks = tasksFor(access, tool);
      const about = tool === 'claim_next' ? glossary(fieldsFor(access, 'claim')) : undefined;
      return { field: tasks ? oneOf(tasks, 'string', about) : general };
    }
    case 'fields':
      if (readable.length === 0) return {};
      // The other tools that name fields leave the list of them to this one.
      return { fields: tool === 'get_record' ? listOf(oneOf(namesOf(readable)), glossary(readable)) : general };
    case 'writes':
      return writeProperties(access, tool);
    case 'where':
      return whereProperties(readable, tool);
    case 'order_by': {
      // No enum, which would leave strict mode no way to ask for the default order.
      const keys = [...indexedNames(readable), '@created', '@updated'].join(', ');
      return { order_by: { ...TEXT, description: `${keys}. - in front reverses.` } };
    }
    case 'reopen':
      return { reopen: listOf(oneOf(reopenableTasks(access)), general.description) };
    case 'value':
      return { value: TEXT };
    case 'children':
      return { children: listOf(CHILD) };
    case 'role':
      return { role: oneOf(access.roles) };
    case 'sections':
      return { sections: sectionsSchema(access) };
    default:
      return { [name]: general };
  }
}

export function aboutClass({ spec, roles }: Access): string | undefined {
  const held = glossary(spec.roles.filter(({ name }) => roles.includes(name)));
  return sentences(spec.description, held && `Your roles:\n${held}`);
}

export const sentences = (...parts: (string | false | undefined)[]): string | undefined =>
  parts.filter(Boolean).join(' ') || undefined;

/** The tasks that a tool's `field` may name, or undefined for a tool that is not about a task. */
function tasksFor(access: Access, tool: string): string[] | undefined {
  if (['claim', 'claim_next', 'renew', 'release', 'save_step', 'create_children'].includes(tool))
    return [...access.claim];
  if (tool === 'reopen') return reopenableTasks(access);
  if (['cancel', 'pause', 'resume'].includes(tool)) return [...access.manage];
  return ['count_tasks', 'list_children'].includes(tool) ? readableTasks(access) : undefined;
}

/** In place of `writes`. The other tools leave the descriptions to `write`, for the fields that it has. */
function writeProperties(access: Access, tool: string): Properties {
  // A model has no bytes to upload.
  const writable = (fieldsFor(access, 'write') as Writable[]).filter(
    (field) => field.mode === 'append' || field.type !== 'file',
  );
  // A new record has no lease and no version that such a field could depend on.
  const needsRecord = (field: Writable): boolean =>
    field.fencedBy !== undefined || (field.mode !== 'append' && field.reliesOn !== undefined);
  const isImmutable = (field: Writable): boolean => 'immutable' in field;
  const fields = writable.filter((field) => !(tool === 'create_record' ? needsRecord : isImmutable)(field));
  if (fields.length === 0) return {};
  const properties = fieldProperties(access);
  const values = fields.map((field): [string, JsonSchema] => {
    const property = properties.get(field.name) ?? field.name;
    const alias = property !== field.name && `The field ${JSON.stringify(field.name)}.`;
    const { description: form, ...item } = itemSchema(access, field);
    const isDescribed = tool === 'write' || isImmutable(field) || field.mode === 'counter';
    const about = isDescribed ? sentences(alias, field.description, form, rulesOf(access, field)) : undefined;
    return [property, listOf(item, about)];
  });
  const isWrite = tool === 'write';
  return {
    values: objectOf(
      Object.fromEntries(values),
      [],
      isWrite ? 'Each new value, in a list. [] leaves it alone.' : undefined,
    ),
    ...(isWrite && fields.some(isPlainValue) && { unset: listOf(TEXT) }),
    evidence: TEXT,
  };
}

/** Strict mode takes few schemas, and none with no types, so it writes an object or an array as text. */
function itemSchema(access: Access, field: Writable): JsonSchema {
  if (field.mode === 'append') return { ...TEXT, description: 'Entries to add.' };
  if (field.mode === 'counter')
    return { type: 'integer', description: 'A counter: the amount to add, not the new sum.' };
  const holdsIds = fieldsFor(access, 'read').some((task) => task.mode === 'task' && task.dependsOn === field.name);
  if (holdsIds) return { ...TEXT, description: 'Record ids.' };
  const forms: Record<string, string> = {
    time: 'RFC 3339, with an offset.',
    object: 'An object, as JSON text.',
    array: field.schema ? 'All of it, as JSON text.' : 'Its items, or all of it as JSON text.',
  };
  const form = forms[field.type];
  const type = form ? 'string' : (field.type as JsonSchema['type']);
  return field.enum ? oneOf(field.enum, type, form) : { type, description: form };
}

function rulesOf(access: Access, field: Writable): string | undefined {
  const reliesOn = field.mode === 'append' ? [] : (field.reliesOn ?? []);
  const premises = [field.fencedBy ?? [], reliesOn].flat().filter((name) => access.read.has(name));
  return sentences(
    field.schema && `Its JSON Schema: ${JSON.stringify(field.schema)}.`,
    field.evidenceRequired && 'Needs evidence.',
    premises.length > 0 && `Needs premises on ${premises.join(', ')}.`,
  );
}

/** The gateway reads a term's text by the type of its field, so one shape serves for them all. */
function whereProperties(readable: Field[], tool: string): Properties {
  const isList = tool === 'list_records';
  if (!readable.some((field) => 'type' in field || (isList && field.mode === 'task'))) return {};
  const indexed = indexedNames(readable);
  const op = oneOf(['eq', 'set', ...(indexed.length > 0 ? ['gt', 'gte', 'lt', 'lte', 'contains'] : [])]);
  const term = objectOf({ field: TEXT, ...(isList && { op }), value: TEXT }, ['field', 'value']);
  const description = sentences(
    isList && readable.some(({ mode }) => mode === 'task') && "A task's value is its state.",
    isList && indexed.length > 0 && `Ranges and contains are for ${indexed.join(', ')}.`,
  );
  return { where: listOf(term, description) };
}

export function sectionsSchema({ spec }: Access): JsonSchema {
  const properties = [...propertyNames(spec.checkpoint.sections).values()];
  if (properties.length === 0) return listOf(objectOf({ name: TEXT, text: TEXT }, ['name', 'text']));
  return objectOf(Object.fromEntries(properties.map((name) => [name, TEXT])), properties);
}

export function listOf(items: JsonSchema, description?: string): JsonSchema {
  return { type: 'array', items, description };
}

function objectOf(properties: Properties, required: string[], description?: string): JsonSchema {
  return { type: 'object', properties, required: required.length > 0 ? required : undefined, description };
}

/** Gemini takes an enum only of strings that are not empty. Any other is told in words. */
export function oneOf(members: unknown[], type: JsonSchema['type'] = 'string', description?: string): JsonSchema {
  const isPortable = members.length <= MOST_ENUM_MEMBERS && members.every((each) => each && typeof each === 'string');
  if (isPortable) return { type, enum: members as string[], description };
  const told = `One of ${members.map((member) => JSON.stringify(member)).join(', ')}.`;
  return { type, description: sentences(description, told) };
}

/** "name: what it is for", for each that has a description. */
function glossary(described: { name: string; description?: string }[]): string | undefined {
  const lines = described.flatMap(({ name, description }) => (description ? [`${name}: ${description}`] : []));
  return lines.join('\n') || undefined;
}

const namesOf = (fields: Field[]): string[] => fields.map(({ name }) => name);
const indexedNames = (fields: Field[]): string[] => namesOf(fields.filter((field) => 'index' in field && field.index));
