import { isMapping } from '../../manifests/key-path.ts';
import { schemaProblem } from '../../schemas/value-schema.ts';
import type { SpecValue } from '../spec-value.ts';
import type { DeclaredFields } from './rules.ts';
import { checkStorableValue } from './value.ts';

/** Each takes some milliseconds to compile, on every gateway. */
export const MOST_SCHEMAS = 32;

/** Adds `schema` to the fields that have one. */
export function validateSchemas(entries: [string, SpecValue][], declared: DeclaredFields): void {
  const given = entries.filter(([, spec]) => spec.at('schema').present);
  for (const [index, [name, spec]] of given.entries()) {
    const [field, schema] = [declared.get(name), spec.at('schema')];
    if (!field) continue;
    if (index === MOST_SCHEMAS) return void schema.error(`at most ${MOST_SCHEMAS} fields of a class can have one`);
    if (field.mode === 'task' || (field.mode !== 'append' && field.type !== 'object' && field.type !== 'array')) {
      schema.error('only an object, array or append field can have one');
    } else if (!isMapping(schema.value)) schema.error('must be a JSON Schema, as a mapping');
    else if (schema.passes(() => checkStorableValue(schema))) {
      const problem = schemaProblem(schema.value);
      if (problem) schema.error(`cannot be used: ${problem}`);
      else field.schema = schema.value;
    }
  }
}
