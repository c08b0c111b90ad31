import { parseDuration } from '../duration.ts';
import { isMapping, type KeyPath } from '../manifests/key-path.ts';
import { nearest } from '../nearest.ts';
import type { Finding } from './findings.ts';

export interface Findings {
  errors: Finding[];
  warnings: Finding[];
}

/** The keys of a mapping, each with what docs/reference/ says of it. */
export type DescribedKeys = Readonly<Record<string, string>>;
export type Keys = readonly string[] | DescribedKeys;

export const namesOf = (keys: Keys): readonly string[] => (Array.isArray(keys) ? keys : Object.keys(keys));

const LONGEST_NAME_BYTES = 256;
const LONGEST_DESCRIPTION = 2000;
const MOST_SUGGESTIONS = 100;

/**
 * One place in an object under validation. Each reader returns undefined for a value that is absent or wrong, and
 * records what is wrong, so that validation carries on and finds every error. As in Kubernetes, null means absent.
 */
export class SpecValue {
  readonly value: unknown;
  readonly path: KeyPath;
  readonly #findings: Findings;

  constructor(value: unknown, path: KeyPath, findings: Findings) {
    this.value = value;
    this.path = path;
    this.#findings = findings;
  }

  get present(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  /** An empty list item is a slip, where an empty key is merely absent. */
  get #absent(): boolean {
    return !this.present && typeof this.path.at(-1) !== 'number';
  }

  error(message: string): undefined {
    this.#findings.errors.push({ path: this.path, message });
  }

  warn(message: string): void {
    this.#findings.warnings.push({ path: this.path, message });
  }

  /** Whether a check records no error. */
  passes(check: () => void): boolean {
    const before = this.#findings.errors.length;
    check();
    return this.#findings.errors.length === before;
  }

  required(advice = ''): this {
    if (!this.present) this.error(advice ? `is required: ${advice}` : 'is required');
    return this;
  }

  at(key: string): SpecValue {
    const child = isMapping(this.value) && Object.hasOwn(this.value, key) ? this.value[key] : undefined;
    return new SpecValue(child, [...this.path, key], this.#findings);
  }

  /** A mapping with these keys and no others. False if it is something else. */
  hasOnly(keys: Keys): boolean {
    const known = namesOf(keys);
    for (const [key, child] of this.entries()) {
      if (!known.includes(key)) child.error(`unknown key${this.#advice(key, known)}`);
    }
    return !this.present || isMapping(this.value);
  }

  entries(): [string, SpecValue][] {
    if (isMapping(this.value)) return Object.keys(this.value).map((key) => [key, this.at(key)]);
    if (this.present) this.error(`must be a mapping, not ${describe(this.value)}`);
    return [];
  }

  items(): SpecValue[] {
    if (Array.isArray(this.value)) {
      return this.value.map((item, index) => new SpecValue(item, [...this.path, index], this.#findings));
    }
    if (this.present) this.error(`must be a list, not ${describe(this.value)}`);
    return [];
  }

  text(): string | undefined {
    if (typeof this.value === 'string') return isStorable(this.value) ? this.value : this.error(UNSTORABLE);
    if (this.#absent) return undefined;
    return this.error(`must be a string, not ${describe(this.value)}${quotingAdvice(this.value)}`);
  }

  /** `what` completes "is not ...". */
  oneOf<Choice extends string>(choices: readonly Choice[], what: string): Choice | undefined {
    if (typeof this.value !== 'string' && !this.#absent) {
      const quoting = choices.some((each) => each === String(this.value)) ? quotingAdvice(this.value) : '';
      return this.error(`${describe(this.value)} is not ${what}${quoting || this.#advice('', choices)}`);
    }
    const text = this.text();
    if (text === undefined) return undefined;
    const choice = choices.find((each) => each === text);
    return choice ?? this.error(`${quote(text)} is not ${what}${this.#advice(text, choices)}`);
  }

  duration(): { text: string; seconds: number } | undefined {
    const text = typeof this.value === 'number' ? String(this.value) : this.text();
    if (text === undefined) return undefined;
    const parsed = parseDuration(text);
    return parsed.ok ? { text, seconds: parsed.seconds } : this.error(parsed.problem);
  }

  wholeNumber(most: number, least = 1): number | undefined {
    const { value } = this;
    if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
    return this.#absent
      ? undefined
      : this.error(`must be a whole number from ${least} to ${most}, not ${describe(value)}`);
  }

  /** Whether the key under which this stands is one of these. `what` completes "is not ...". */
  isKeyAmong(known: ReadonlyMap<string, unknown>, what: string): boolean {
    const key = String(this.path.at(-1));
    if (!known.has(key)) this.error(`${quote(key)} is not ${what}${this.#advice(key, [...known.keys()])}`);
    return known.has(key);
  }

  flag(): boolean | undefined {
    if (typeof this.value === 'boolean') return this.value;
    return this.#absent ? undefined : this.error(`must be true or false, not ${describe(this.value)}`);
  }

  /** The `description` of the class, field or role that is declared here, to be spread into it. */
  description(): { description?: string } {
    const spec = this.at('description');
    const description = spec.text()?.trim();
    if (!description) return {};
    if (description.length > LONGEST_DESCRIPTION) spec.error(`has more than ${LONGEST_DESCRIPTION} characters`);
    return { description };
  }

  /** Checks the name of a field, role or section that is declared here. */
  checkName(name: string): void {
    if (name.trim() === '') this.error('a name cannot be blank');
    else if (!isStorable(name)) this.error(`the name ${UNSTORABLE}`);
    else if (name === '.' || name === '..') this.error(`the name ${quote(name)} cannot travel in a URL`);
    else if (Buffer.byteLength(name) > LONGEST_NAME_BYTES) this.error(`a name has at most ${LONGEST_NAME_BYTES} bytes`);
  }

  #advice(word: string, choices: readonly string[]): string {
    // Each suggestion compares with every choice, which a class with thousands of errors would make slow.
    if (choices.length === 0 || this.#findings.errors.length > MOST_SUGGESTIONS) return '';
    const meant = word ? nearest(word, choices) : undefined;
    if (meant !== undefined) return ` (did you mean ${quote(meant)}?)`;
    return choices.length <= 12 ? ` (expected ${choices.map(quote).join(', ')})` : '';
  }
}

export const UNSTORABLE = 'holds NUL or half a surrogate pair, which cannot be stored';

export function isStorable(text: string): boolean {
  return !text.includes('\0') && !/\p{Surrogate}/u.test(text);
}

export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}...` : text);
}

export function describe(value: unknown): string {
  if (typeof value === 'string') return `the string ${quote(value)}`;
  if (typeof value === 'number' || typeof value === 'boolean') return `the ${typeof value} ${value}`;
  if (value === null || value === undefined) return 'null';
  return Array.isArray(value) ? 'a list' : 'a mapping';
}

export function quotingAdvice(value: unknown): string {
  if (typeof value === 'boolean') return ': quote it, since unquoted y, n, yes, no, on and off are booleans';
  return typeof value === 'number' ? ': quote it' : '';
}
