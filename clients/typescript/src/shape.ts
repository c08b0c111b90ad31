import type { AppendState, TaskState, TaskStateName, ValueState } from './generated/answers.ts';
import type { Add, UNSET } from './values/encode.ts';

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
  /** The fields of the type `time`. They are read as text, and can be given as a `Date`. */
  times?: string;
  /** They are read as numbers, and only added to. */
  counters?: string;
}

type Counter<Shape extends ClassShape> = Shape extends { counters: infer Name extends string } ? Name : never;
type Settable<Shape extends ClassShape> = Omit<Given<Shape>, Counter<Shape>>;
/** Where the class is not known, any field may be a counter. */
type Addable<Shape extends ClassShape> = string extends keyof Shape['values'] ? string : Counter<Shape>;

/** The type in which each value can be given. */
type Given<Shape extends ClassShape> = {
  [Name in keyof Shape['values']]:
    | Shape['values'][Name]
    | (Shape extends { times: infer Time } ? (Name extends Time ? Date : never) : never);
};

export type ValueName<Shape extends ClassShape> = keyof Shape['values'] & string;

export type FieldName<Shape extends ClassShape> = (keyof Shape['values'] | keyof Shape['appends'] | Shape['tasks']) &
  string;

/** A field whose mode is not known. */
export type FieldState = ValueState & Partial<AppendState> & Partial<TaskState>;

export type Fields<Shape extends ClassShape> = string extends keyof Shape['values']
  ? Record<string, FieldState>
  : { [Name in keyof Shape['values']]: ValueState<Shape['values'][Name]> } & {
      [Name in keyof Shape['appends']]: AppendState<Shape['appends'][Name]>;
    } & Record<Shape['tasks'], TaskState>;

type Pair<Types> = { [Name in keyof Types & string]: { field: Name; value: Types[Name] } }[keyof Types & string];

export type Write<Shape extends ClassShape = ClassShape> = (
  | Pair<Settable<Shape> & Shape['appends']>
  | { field: keyof Settable<Shape> & string; unset: true; value?: never }
  | { field: Addable<Shape>; add: number; value?: never }
) & { expected_version?: number; evidence?: string };

type OrUnset<Values> = { [Name in keyof Values]: Values[Name] | typeof UNSET };

/** Values by field, or a list in which each write has its own `expected_version` and `evidence`. */
export type Writes<Shape extends ClassShape = ClassShape> =
  Partial<OrUnset<Settable<Shape>> & Shape['appends'] & Record<Counter<Shape>, Add>> | Write<Shape>[];

type Indexed<Shape extends ClassShape> = Shape extends { indexed: infer Name extends string }
  ? Name
  : keyof Shape['values'] & string;

export type Order<Shape extends ClassShape = ClassShape> =
  `${'' | '-'}${Indexed<Shape> | Shape['tasks'] | '@created' | '@updated'}`;

/** A value, or a list of values of which any may match. So an array is always given inside a list. */
type AnyOf<Value> = [Value] extends [unknown[]] ? readonly (readonly unknown[])[] : Value | readonly Value[];

type Comparisons<Value> = [Value] extends [unknown[]]
  ? { contains?: unknown }
  : { [Op in 'gt' | 'gte' | 'lt' | 'lte']?: Value extends string ? string : Value };

type Conditions<Shape extends ClassShape> = {
  [Name in keyof Shape['values']]?:
    | AnyOf<Given<Shape>[Name]>
    | ({ set?: boolean; at_max?: boolean } & (Name extends Indexed<Shape> ? Comparisons<Given<Shape>[Name]> : unknown));
} & (string extends Shape['tasks'] ? unknown : { [Task in Shape['tasks']]?: AnyOf<TaskStateName> });

export type Operator = 'eq' | 'in' | 'gt' | 'gte' | 'lt' | 'lte' | 'contains' | 'set' | 'at_max';

/**
 * What each field must hold: a value, any of a list, or comparisons such as `{ gte: 3 }`. For a task, its state.
 * It can also be a list of the API's own terms.
 */
export type Where<Shape extends ClassShape = ClassShape> =
  | Conditions<Shape>
  | (
      | Pair<Given<Shape> & Record<Shape['tasks'], unknown>>
      | { field: FieldName<Shape>; op: Operator; value: unknown }
    )[];
