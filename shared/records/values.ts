import { hash } from 'node:crypto';
import { hasType, type ValueField } from '../classes/context-class.ts';
import { instantOf, TIME_FORM } from '../instant.ts';
import { parseExactJson, TOO_DEEP } from './exact-json.ts';
import { formatPath, type InputPath, invalidAt } from './input-path.ts';
import { LIMITS } from './limits.ts';
import { quote, Refusal } from './refusal.ts';

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** Refuses what Postgres or JSON cannot hold, anywhere in `value`. */
export function checkStorable(value: unknown, at: InputPath = [], nesting: number = LIMITS.nesting): void {
  checkNode(value, [...at], nesting);
}

function checkNode(node: unknown, path: (string | number)[], levelsLeft: number): void {
  if (typeof node === 'string') checkText(node, path);
  if (typeof node === 'number' && !Number.isFinite(node)) throw invalidAt(path, 'is not a finite number.');
  if (typeof node !== 'object' || node === null) return;
  if (levelsLeft <= 0) throw invalidAt(path, TOO_DEEP);
  for (const key of Array.isArray(node) ? node.keys() : Object.keys(node)) {
    path.push(key);
    if (typeof key === 'string') checkText(key, path);
    checkNode((node as Record<string, unknown>)[key], path, levelsLeft - 1);
    path.pop();
  }
}

function checkText(text: string, path: InputPath): void {
  if (text.includes('\0')) throw invalidAt(path, 'holds a NUL character. Remove it, or send the text as base64.');
  if (!text.isWellFormed()) throw invalidAt(path, 'holds half a surrogate pair. Send whole characters.');
}

export function checkSize(value: unknown, at: InputPath): void {
  // No character takes more than six bytes.
  if (typeof value === 'string' && value.length * 6 + 2 <= LIMITS.valueBytes) return;
  const bytes = Buffer.byteLength(JSON.stringify(value));
  if (bytes <= LIMITS.valueBytes) return;
  const path = formatPath(at);
  const advice = 'Store it elsewhere and write a reference, or split it.';
  throw new Refusal('TOO_LARGE', `${path} is ${bytes} bytes as JSON; the limit is ${LIMITS.valueBytes}. ${advice}`, {
    path,
  });
}

/** The value, if it has the field's type. With `fromText`, a string for another type is read as JSON first. */
export function typedValue(field: ValueField, given: unknown, at: InputPath, fromText: boolean): unknown {
  if (field.type === 'file') {
    const problem = `cannot be given for ${quote(field.name)}, which is a file.`;
    throw invalidAt(at, `${problem} Upload its bytes to the record's files/${encodeURIComponent(field.name)}.`);
  }
  const value = fromText && typeof given === 'string' && !isText(field) ? readText(field, given, at) : given;
  if (hasType(value, field.type)) return value;
  const actual = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  if (field.type === 'time')
    throw invalidAt(at, timeProblem(field, typeof value === 'string' ? value : undefined, actual));
  throw invalidAt(at, `must be of type ${field.type} for the field ${quote(field.name)}, not ${actual}.`);
}

export function isText({ type }: { type: string }): boolean {
  return type === 'string' || type === 'time';
}

function timeProblem({ name }: ValueField, text: string | undefined, actual: string): string {
  const problem = `must be ${TIME_FORM}, for the field ${quote(name)}, not ${text === undefined ? actual : quote(text)}.`;
  return text?.at(-6) === ' ' && text.includes('T') ? `${problem} In a URL, write "+" as %2B.` : problem;
}

function readText(field: ValueField, text: string, at: InputPath): unknown {
  try {
    JSON.parse(text);
  } catch {
    throw invalidAt(at, `must be of type ${field.type} for the field ${quote(field.name)}; ${quote(text)} is not.`);
  }
  return parseExactJson(text, at);
}

type Typed = Pick<ValueField, 'type' | 'enum'>;

export function checkEnum(field: ValueField, value: unknown, at: InputPath): void {
  if (isAllowedByEnum(field, value)) return;
  throw invalidAt(at, `must be one of ${listEnum(field)} for the field ${quote(field.name)}.`);
}

export function isAllowedByEnum(field: Typed, value: unknown): boolean {
  if (!field.enum) return true;
  const wanted = fieldDigest(field, value);
  return field.enum.some((member) => fieldDigest(field, member) === wanted);
}

export function listEnum(field: Typed): string {
  return (field.enum ?? []).map((member) => JSON.stringify(member)).join(', ');
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  if (typeof value === 'string') return stringJson(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  let members = '';
  for (const key of Object.keys(value).sort()) {
    members += `${members && ','}${stringJson(key)}:${canonicalJson((value as Record<string, unknown>)[key])}`;
  }
  return `{${members}}`;
}

/** Most texts need no escapes, and `JSON.stringify` is slow to start. */
function stringJson(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

export function sha256(text: string): string {
  return hash('sha256', text, 'base64url');
}

/** What `where` compares: short enough for an index, and equal only for equal values. Stored, so it never changes. */
export function digestOf(value: unknown): string {
  const text = canonicalJson(value);
  return Buffer.byteLength(text) <= 64 ? text : `#${sha256(text)}`;
}

/** Times are equal if they are the same instant. `retyped_digest` in SQL gives the same. */
export function fieldDigest({ type }: Pick<ValueField, 'type'>, value: unknown): string {
  const instant = type === 'time' ? instantOf(value) : undefined;
  return instant === undefined ? digestOf(value) : `@${instant}`;
}
