import { readdirSync, readFileSync } from 'node:fs';
import { isMap, parse, parseDocument, type Scalar, type YAMLMap } from 'yaml';
import { blocks, code, prose, table } from './markdown.ts';
import { propertyTable, type Schema } from './schema-rows.ts';

interface Crd {
  spec: {
    group: string;
    scope: string;
    names: { kind: string };
    versions: { name: string; schema: { openAPIV3Schema: Schema } }[];
  };
}

/** Kubernetes's own shapes, and a template's copy of a tenant's spec. */
const isDescribedElsewhere = (path: string): boolean => /\.conditions$|Selector$|^spec\.tenant$/.test(path);

export function crdsPage(): string {
  const crds = readdirSync('infra/crds').map((name): Crd => parse(readFileSync(`infra/crds/${name}`, 'utf8')));
  return blocks(
    '# Custom resources',
    "`kubectl explain` shows the same on a cluster. A SharedContext's spec is under [the keys of a class](class-keys.md).",
    crds.flatMap(({ spec: { group, scope, names, versions } }) =>
      versions.flatMap(({ name, schema: { openAPIV3Schema: schema } }) => {
        const { apiVersion, kind, metadata, ...properties } = schema.properties ?? {};
        return [
          `## ${names.kind}`,
          `${code(`${group}/${name}`)}, ${scope === 'Cluster' ? 'cluster-scoped' : 'namespaced'}. ${prose(schema.description)}`,
          propertyTable('Field', { ...schema, properties }, isDescribedElsewhere),
        ];
      }),
    ),
  );
}

/** A value is described by the comment above it. A section's comment goes to its first value that has none. */
function valueRows(
  section: YAMLMap,
  path: string[],
  above: string | undefined,
  known: Map<string, string>,
): string[][] {
  return section.items.flatMap(({ key, value }, index) => {
    const { value: name, commentBefore } = key as Scalar<string>;
    const comment = commentBefore ?? (index === 0 ? (section.commentBefore ?? above) : undefined);
    if (isMap(value) && value.items.length > 0 && name !== 'resources')
      return valueRows(value, [...path, name], comment, known);
    // The keys that every component has are described under the first.
    const meaning = comment ?? known.get(name);
    const valuePath = [...path, name].join('.');
    if (!meaning) throw new Error(`infra/chart/values.yaml needs a comment above ${valuePath}`);
    if (!known.has(name)) known.set(name, meaning);
    return [[code(valuePath), code(JSON.stringify(value)), prose(meaning)]];
  });
}

export function chartValuesPage(): string {
  const values = parseDocument(readFileSync('infra/chart/values.yaml', 'utf8')).contents as YAMLMap;
  return blocks(
    '# Values of the chart',
    'The chart refuses a value that it does not know. [The guide](../operating/install.md) says how to install it.',
    table(['Value', 'Default', 'Meaning'], valueRows(values, [], undefined, new Map())),
  );
}
