// Tables of a JSON Schema's properties, for routes, tools and CRDs.
import { code, prose, table } from './markdown.ts';

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

export function typeOf(schema: Schema): string {
  const { $ref, type, items, additionalProperties: values } = schema;
  const name = $ref?.split('/').at(-1);
  if (name) return `[${name}](#${name.toLowerCase()})`;
  const members = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  if (members) return members.map((member) => code(member === '' ? '""' : String(member))).join(', ');
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map(typeOf))].join(' or ');
  if (items) return `list of ${typeOf(items)}`;
  if (typeof values === 'object') return `map of ${typeOf(values)}`;
  return [type ?? 'any'].flat().join(' or ');
}

function rowsOf(schema: Schema, prefix: string, isLeaf: (path: string) => boolean): string[][] {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices && !schema.properties) {
    // What one of several shapes requires, the others may lack.
    const isOneShape = choices.filter(({ properties }) => properties).length === 1;
    return choices.flatMap((choice) => rowsOf(isOneShape ? choice : { ...choice, required: [] }, prefix, isLeaf));
  }
  if (schema.items) return rowsOf(schema.items, `${prefix}[]`, isLeaf);
  if (typeof schema.additionalProperties === 'object')
    return rowsOf(schema.additionalProperties, `${prefix}.*`, isLeaf);
  return Object.entries(schema.properties ?? {}).flatMap(([name, child]) => {
    const path = prefix ? `${prefix}.${name}` : name;
    const hasDefault = child.default !== undefined && typeof child.default !== 'object';
    const type = typeOf(child) + (schema.required?.includes(name) ? ', required' : '');
    const meaning = `${prose(child.description)} ${hasDefault ? `Default: ${code(String(child.default))}.` : ''}`;
    return [[code(path), type, meaning.trim()], ...(isLeaf(path) ? [] : rowsOf(child, path, isLeaf))];
  });
}

/** A row for each property at any depth, but for those beneath a leaf. */
export function propertyTable(heading: string, schema: Schema, isLeaf = (_path: string): boolean => false): string {
  const rows = new Map(rowsOf(schema, '', isLeaf).map((row) => [row.join(), row]));
  return table([heading, 'Type', 'Meaning'], [...rows.values()]);
}
