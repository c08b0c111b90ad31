import type { AppendState, Checkpoint, FieldState, TaskState, ValueState } from './replies.ts';

/** A class as TypeScript sees it. `slateplane class types` generates one, and this one stands for any class. */
export interface ClassShape {
  /** The type of each versioned or soft field. */
  values: Record<string, unknown>;
  /** The type of an entry of each append field. */
  appends: Record<string, unknown>;
  tasks: string;
  roles: string;
  sections: string;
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

export interface RecordPage<Shape extends ClassShape = ClassShape> {
  records: ContextRecord<Shape>[];
  next_cursor: string | null;
}

type Pair<Types> = { [Name in keyof Types & string]: { field: Name; value: Types[Name] } }[keyof Types & string];

export type Write<Shape extends ClassShape = ClassShape> = Pair<Shape['values'] & Shape['appends']> & {
  expected_version?: number;
  evidence?: string;
};

/** Values by field, or a list in which each write has its own `expected_version` and `evidence`. */
export type Writes<Shape extends ClassShape = ClassShape> =
  Partial<Shape['values'] & Shape['appends']> | Write<Shape>[];

/** A value, or a list of values of which any may match. For an array field, a list is one value. */
type Wanted<Value> = [Value] extends [unknown[]] ? Value : Value | readonly Value[];

/** What each field must hold, or a list in which a field may appear several times to match any of its values. */
export type Where<Shape extends ClassShape = ClassShape> =
  { [Name in keyof Shape['values']]?: Wanted<Shape['values'][Name]> } | Pair<Shape['values']>[];
