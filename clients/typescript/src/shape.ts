import type { UNSET } from './encode.ts';
import type { AppendState, Checkpoint, FieldState, Lease, TaskState, TaskStateName, ValueState } from './replies.ts';

/** A class as TypeScript sees it. `slateplane class types` generates one, and this one stands for any class. */
export interface ClassShape {
  /** The type of each versioned or soft field. */
  values: Record<string, unknown>;
  /** The type of an entry of each append field. */
  appends: Record<string, unknown>;
  tasks: string;
  roles: string;
  sections: string;
  /** The fields with `index: true`. If this is absent, any field may be one. */
  indexed?: string;
}

export type FieldName<Shape extends ClassShape> = (keyof Shape['values'] | keyof Shape['appends'] | Shape['tasks']) &
  string;

export type Fields<Shape extends ClassShape> = string extends keyof Shape['values']
  ? Record<string, FieldState>
  : { [Name in keyof Shape['values']]: ValueState<Shape['values'][Name]> } & {
      [Name in keyof Shape['appends']]: AppendState<Shape['appends'][Name]>;
    } & Record<Shape['tasks'], TaskState>;

export interface ContextRecord<Shape extends ClassShape = ClassShape> {
  class: string;
  id: string;
  created_at: string;
  expires_at: string | null;
  /** Only those that the caller may read. */
  fields: Fields<Shape>;
  checkpoints: Partial<Record<Shape['roles'], Checkpoint>>;
}

export interface ListedRecord<Shape extends ClassShape = ClassShape> extends ContextRecord<Shape> {
  /** With `fields` or `order_by`: the last change that the caller may read. */
  updated_at?: string;
  /** With `search`: the text around a match, and the field that it is from. */
  snippet?: string;
  snippet_field?: string;
}

export interface RecordPage<Shape extends ClassShape = ClassShape> {
  records: ListedRecord<Shape>[];
  next_cursor: string | null;
  /** Following the class from here misses no change since this page. */
  history_cursor: string;
}

export interface NextTask<Shape extends ClassShape = ClassShape> extends Lease {
  id: string;
  /** With `fields`: the record, with those fields. */
  record?: ContextRecord<Shape>;
}

type Pair<Types> = { [Name in keyof Types & string]: { field: Name; value: Types[Name] } }[keyof Types & string];

export type Write<Shape extends ClassShape = ClassShape> = (
  | Pair<Shape['values'] & Shape['appends']>
  | { field: keyof Shape['values'] & string; unset: true; value?: never }
) & { expected_version?: number; evidence?: string };

type OrUnset<Values> = { [Name in keyof Values]: Values[Name] | typeof UNSET };

/** Values by field, or a list in which each write has its own `expected_version` and `evidence`. */
export type Writes<Shape extends ClassShape = ClassShape> =
  Partial<OrUnset<Shape['values']> & Shape['appends']> | Write<Shape>[];

type Indexed<Shape extends ClassShape> = Shape extends { indexed: infer Name extends string }
  ? Name
  : keyof Shape['values'] & string;

export type Order<Shape extends ClassShape = ClassShape> = `${'' | '-'}${Indexed<Shape> | '@created' | '@updated'}`;

/** A value, or a list of values of which any may match. For an array field, a list is one value. */
type AnyOf<Value> = [Value] extends [unknown[]] ? Value : Value | readonly Value[];

type Comparisons<Value> = [Value] extends [unknown[]]
  ? { contains?: unknown }
  : { [Op in 'gt' | 'gte' | 'lt' | 'lte']?: Value extends string ? string : Value };

type Conditions<Shape extends ClassShape> = {
  [Name in keyof Shape['values']]?:
    | AnyOf<Shape['values'][Name]>
    | ({ set?: boolean } & (Name extends Indexed<Shape> ? Comparisons<Shape['values'][Name]> : unknown));
} & (string extends Shape['tasks'] ? unknown : { [Task in Shape['tasks']]?: AnyOf<TaskStateName> });

export type Operator = 'eq' | 'in' | 'gt' | 'gte' | 'lt' | 'lte' | 'contains' | 'set';

/**
 * What each field must hold: a value, any of a list, or comparisons such as `{ gte: 3 }`. For a task, its state.
 * It can also be a list of the API's own terms.
 */
export type Where<Shape extends ClassShape = ClassShape> =
  | Conditions<Shape>
  | (
      | Pair<Shape['values'] & Record<Shape['tasks'], unknown>>
      | { field: FieldName<Shape>; op: Operator; value: unknown }
    )[];
