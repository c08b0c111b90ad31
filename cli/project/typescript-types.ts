import type { Shape } from './schema-shape.ts';
import { byTypeName, declaredShape, GENERATED, type TypeSource } from './type-source.ts';

const TYPES = new Map([
  ['string', 'string'],
  ['time', 'string'],
  ['number', 'number'],
  ['integer', 'number'],
  ['boolean', 'boolean'],
  ['object', '{ [key: string]: unknown }'],
  ['array', 'unknown[]'],
  ['file', '{ size: number; sha256: string; media_type: string }'],
]);

/** A TypeScript module with one `ClassShape` for each class. It imports nothing. */
export function typeScriptTypes(classes: TypeSource[]): string {
  const declarations = byTypeName(classes).map(([name, source]) => declaration(name, source));
  return [`// ${GENERATED}\n`, ...declarations].join('\n');
}

function declaration(typeName: string, { name, fields, roles, sections }: TypeSource): string {
  const inMode = (...modes: string[]): TypeSource['fields'] => fields.filter(({ mode }) => modes.includes(mode));
  const times = fields.filter(({ type }) => type === 'time').map((field) => field.name);
  const counters = inMode('counter').map((field) => field.name);
  const optional = (key: string, names: string[]): string => (names.length > 0 ? `\n  ${key}: ${union(names)};` : '');
  return `/** Use as \`client.class<${typeName}>(${JSON.stringify(name)})\`. */
export type ${typeName} = {
  values: ${properties(inMode('versioned', 'soft', 'counter'))};
  appends: ${properties(inMode('append'))};
  tasks: ${union(inMode('task').map((field) => field.name))};
  roles: ${union(roles)};
  sections: ${sections.length > 0 ? union(sections) : 'string'};
  indexed: ${union(fields.filter(({ index }) => index).map((field) => field.name))};${optional('times', times)}${optional('counters', counters)}
};
`;
}

function properties(fields: TypeSource['fields']): string {
  if (fields.length === 0) return '{ [none in never]: never }';
  const lines = fields.map((field) => {
    const shape = declaredShape(field);
    const type = field.enum ? union(field.enum) : shape ? typeOf(shape) : (TYPES.get(field.type ?? '') ?? 'unknown');
    return `    ${keyOf(field.name)}: ${type};\n`;
  });
  return `{\n${lines.join('')}  }`;
}

function keyOf(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

function typeOf(shape: Shape): string {
  switch (shape.kind) {
    case 'literals':
      return union(shape.values);
    case 'union':
      return shape.members.map(typeOf).join(' | ');
    case 'array':
      return `(${typeOf(shape.items)})[]`;
    case 'object': {
      const members = shape.properties.map(
        (one) => `${keyOf(one.name)}${one.isRequired ? '' : '?'}: ${typeOf(one.shape)}`,
      );
      return members.length > 0 ? `{ ${members.join('; ')} }` : '{ [key: string]: unknown }';
    }
    default:
      return shape.kind === 'null' ? 'null' : (TYPES.get(shape.kind) ?? 'unknown');
  }
}

/** Any JSON text is also a TypeScript literal type. */
function union(members: unknown[]): string {
  return members.map((member) => JSON.stringify(member)).join(' | ') || 'never';
}
