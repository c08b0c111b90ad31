/** How a call travels: in a statement of its own, or in one that it shares with others. */
export type Route = 'alone' | 'read_batch' | 'read_feeds' | 'run_changes';

/** A call of an SQL routine, yet to be sent. The gateway adds the class, the id and who calls. */
export interface RoutineCall<Result = unknown> {
  name: string;
  route: Route;
  args: object;
  /** Turns the `ok` of the outcome into the result. */
  decode(ok: unknown): Result;
}

export type Routine<Args, Result> = (args: Args) => RoutineCall<Result>;

/** The typed caller of the SQL function `slateplane.NAME(call jsonb)`. */
export function defineRoutine<Args extends object, Result, Wire = Result>(
  name: string,
  route: Route,
  decode: (ok: Wire) => Result = (ok) => ok as unknown as Result,
): Routine<Args, Result> {
  return (args) => ({ name, route, args, decode: decode as (ok: unknown) => Result });
}

/** Asks only whether the rules are current, and for an earlier answer to the same request. */
export const confirm: Routine<object, unknown> = defineRoutine('confirm', 'alone');
