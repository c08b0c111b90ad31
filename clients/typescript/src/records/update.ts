import type { CallOptions } from '../call-options.ts';
import { hasCode } from '../error.ts';
import type { Premise, Written } from '../generated/answers.ts';
import type { ClassRoutes } from '../generated/routes.ts';
import type { ContextRecord } from '../generated/shaped.ts';
import { backoff, pause } from '../pause.ts';
import type { ClassShape, FieldName, FieldState, Fields, Writes } from '../shape.ts';
import { toWrites } from '../values/encode.ts';

/** May run several times. Returning nothing writes nothing. */
export type Updater<Shape extends ClassShape = ClassShape> = (
  record: ContextRecord<Shape>,
) => Writes<Shape> | undefined | Promise<Writes<Shape> | undefined>;

export interface UpdateOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  evidence?: string;
  /** The fields that the write relies on. Default: those that the updater looked at, other than tasks and counters. */
  premises?: FieldName<Shape>[];
  /** How many times the updater may run before the conflict is thrown. Default: 20. */
  attempts?: number;
}

export async function update<Shape extends ClassShape>(
  routes: Pick<ClassRoutes<Shape>, 'get' | 'write'>,
  id: string,
  updater: Updater<Shape>,
  { evidence, premises: named, attempts = 20, ...call }: UpdateOptions<Shape>,
): Promise<Written> {
  for (let attempt = 1; ; attempt++) {
    const record = await routes.get(id, call);
    const fields = new Map(Object.entries(record.fields as Record<string, FieldState>));
    const seen = new Set<string>();
    const changes = toWrites(await updater({ ...record, fields: watched(record.fields, seen) }));
    if (changes.length === 0) return { versions: {} };

    const writes = changes.map((write) => {
      const state = fields.get(write.field);
      return state && !state.entries ? { ...write, expected_version: write.expected_version ?? state.version } : write;
    });
    // A premise on a task would be a fence, and a counter cannot be one. A written field stays, for `reliesOn`.
    const mayConflict = (state?: FieldState): boolean => state?.attempts === undefined && !state?.counter;
    const relied = named ?? [...seen].filter((field) => mayConflict(fields.get(field)));
    const premises: Premise[] = relied.map((field) => ({ field, version: fields.get(field)?.version ?? 0 }));
    try {
      return await routes.write(id, writes as Writes<Shape>, { ...call, evidence, premises });
    } catch (error) {
      // Reading again cannot repair a conflict on a field that the caller may not read.
      const repairable = hasCode(error, 'CONFLICT') && error.details.stale?.every(({ field }) => fields.has(field));
      if (!repairable || attempt >= attempts) throw error;
    }
    await pause(backoff(attempt, 5, 1000), call.signal);
  }
}

/** Getters and not a Proxy, which `structuredClone` refuses. */
function watched<Shape extends ClassShape>(fields: Fields<Shape>, seen: Set<string>): Fields<Shape> {
  const copy = {};
  for (const [name, state] of Object.entries(fields)) {
    Object.defineProperty(copy, name, {
      enumerable: true,
      get() {
        seen.add(name);
        return state;
      },
    });
  }
  return copy as Fields<Shape>;
}
