// The edits that a slip could make to each key of a CRD's spec.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse } from 'yaml';
import { projectRoot } from '../../support/cluster/tools.ts';

const SEED = Number(process.env.SEED ?? 1);

export interface Edit {
  /** Such as `controls.allow.egress.ports`. */
  key: string;
  way: 'misspelling' | 'removal' | 'extreme';
  value?: unknown;
  /** The other side of a switch, or another choice of a list. */
  isChoice?: boolean;
  spec: object;
}

/** It throws if `spec` lacks a key of the schema, so that no new key goes untried. */
export function editsOf(plural: string, spec: object, triedElsewhere: string[] = []): Edit[] {
  const crd = parse(readFileSync(join(projectRoot, `infra/crds/${plural}.yaml`), 'utf8'));
  let draws = 0;
  const pick = (choices) =>
    fc.sample(fc.constantFrom(...choices), { seed: SEED + draws++, numRuns: 1, unbiased: true })[0];
  const at = (root, path) => path.reduce((value, step) => value[step], root);

  /** `places` are the paths of the objects in `spec` that `schema` describes. */
  function walk(schema, prefix: string, places: (string | number)[][]): Edit[] {
    return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
      const key = prefix + name;
      if (triedElsewhere.includes(key)) return [];
      const holders = places.filter((path) => name in at(spec, path));
      if (holders.length === 0) throw new Error(`Give the test's ${plural} a value for ${key}.`);
      const place = pick(holders);
      const present = at(spec, place)[name];
      function replacedBy(entries: object) {
        const edited = JSON.parse(JSON.stringify(spec));
        delete at(edited, place)[name];
        Object.assign(at(edited, place), entries);
        return edited;
      }
      const typo = pick([`${name}s`, name.slice(0, -1), name.toUpperCase(), name[0] + name]);
      const choices = field.enum ?? (field.type === 'boolean' ? [true, false] : undefined);
      const values = choices ? [pick(choices.filter((one) => one !== present))] : extremesOf(present);
      const inner = holders.flatMap((path) =>
        field.items ? at(spec, path)[name].map((_, index) => [...path, name, index]) : [[...path, name]],
      );
      return [
        { key, way: 'misspelling', spec: replacedBy({ [typo]: present }) },
        { key, way: 'removal', spec: replacedBy({}) },
        ...values.map((value) => ({
          key,
          way: 'extreme',
          value,
          isChoice: Boolean(choices),
          spec: replacedBy({ [name]: value }),
        })),
        ...walk(field.items ?? field, `${key}.`, inner),
      ];
    });
  }

  function extremesOf(present: unknown): unknown[] {
    if (typeof present === 'string') return [`${present}s`, pick(['', '1m', 'x'.repeat(250)])];
    if (typeof present === 'number') return [pick([0, 1, -1, 2 ** 31 - 1])];
    return [Array.isArray(present) ? [] : {}];
  }
  return walk(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec, '', [[]]);
}
