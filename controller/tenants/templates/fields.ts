// A tenant's spec as a map from paths, such as `resources.cpu`, to values.

export type Fields = Record<string, unknown>;

export interface Schema {
  default?: unknown;
  properties?: Record<string, Schema>;
}

/** The one map of the spec whose keys are the user's. It counts as one value, as a list does. */
const FREE_FORM = 'controlPlane.expose.annotations';

export function fieldsOf(spec: object, prefix = ''): Fields {
  const entries = Object.entries(spec).flatMap(([key, value]): [string, unknown][] => {
    const path = prefix + key;
    const isGroup = value?.constructor === Object && path !== FREE_FORM;
    return isGroup ? Object.entries(fieldsOf(value, `${path}.`)) : [[path, value]];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function specOf(fields: Fields): object {
  const spec: Fields = {};
  for (const [path, value] of Object.entries(fields)) {
    const keys = path.split('.');
    const last = keys.pop() ?? '';
    let group = spec;
    for (const key of keys) {
      if (!Object.hasOwn(group, key)) Object.defineProperty(group, key, { value: {}, enumerable: true });
      group = group[key] as Fields;
    }
    group[last] = value;
  }
  return spec;
}

export function defaultsIn({ properties = {} }: Schema, prefix = ''): Fields {
  const each = Object.entries(properties).map(([key, field]) =>
    field.properties ? defaultsIn(field, `${prefix}${key}.`) : { [prefix + key]: field.default },
  );
  return Object.assign({}, ...each);
}

export function isOpen(path: string, open: string[]): boolean {
  return open.some((field) => `${path}.`.startsWith(`${field}.`));
}

export function onlyFields(fields: Fields, keep: (path: string) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([path]) => keep(path)));
}
