import type { Shape } from './schema-shape.ts';
import { byTypeName, declaredShape, GENERATED, type TypeSource } from './type-source.ts';

const TYPES = new Map([
  ['string', 'str'],
  ['time', 'str'],
  ['number', 'float'],
  ['integer', 'int'],
  ['boolean', 'bool'],
  ['object', 'dict[str, Any]'],
  ['array', 'list[Any]'],
  ['file', 'dict[str, Any]'],
]);

const PREAMBLE = `# ${GENERATED}
# ruff: noqa
from datetime import datetime
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar, Union

from slateplane import Add
from slateplane.types import FieldState

T = TypeVar("T")


class Value(TypedDict, Generic[T]):
    version: int
    value: NotRequired[T]
`;

/** A Python module with two typed dictionaries for each class: the values that are written, and the fields that are read. */
export function pythonTypes(classes: TypeSource[]): string {
  const declarations: string[] = [];

  /** As a call, since a key need not be one of Python's names. */
  function declare(name: string, entries: [key: string, type: string][], total: 'True' | 'False'): string {
    const lines = entries.map(([key, type]) => `    ${JSON.stringify(key)}: ${type},\n`);
    declarations.push(`${name} = TypedDict("${name}", {\n${lines.join('')}}, total=${total})\n`);
    return name;
  }

  function typeOf(shape: Shape): string {
    switch (shape.kind) {
      case 'literals':
        return literal(shape.values) ?? 'Any';
      case 'union':
        return `Union[${shape.members.map(typeOf).join(', ')}]`;
      case 'array':
        return `list[${typeOf(shape.items)}]`;
      case 'object': {
        const entries = shape.properties.map(({ name, shape, isRequired }): [string, string] => [
          name,
          isRequired ? typeOf(shape) : `NotRequired[${typeOf(shape)}]`,
        ]);
        return entries.length > 0 ? declare(`_Object${declarations.length}`, entries, 'True') : 'dict[str, Any]';
      }
      default:
        return shape.kind === 'null' ? 'None' : (TYPES.get(shape.kind) ?? 'Any');
    }
  }

  for (const [name, { fields }] of byTypeName(classes)) {
    const written: [string, string][] = [];
    const read: [string, string][] = [];
    for (const field of fields) {
      const shape = declaredShape(field);
      const listed = field.enum && field.type !== 'time' ? literal(field.enum) : undefined;
      const type = listed ?? (shape ? typeOf(shape) : (TYPES.get(field.type ?? '') ?? 'Any'));
      read.push([field.name, field.mode === 'task' || field.mode === 'append' ? 'FieldState' : `Value[${type}]`]);
      if (field.mode === 'counter') written.push([field.name, 'Add']);
      else if (field.mode !== 'task' && field.type !== 'file')
        written.push([field.name, field.type === 'time' ? 'str | datetime' : type]);
    }
    declare(`${name}Values`, written, 'False');
    declare(`${name}Fields`, read, 'True');
  }
  return [PREAMBLE, ...declarations].join('\n\n');
}

/** JSON spells texts and whole numbers as Python does, and a Literal takes no other numbers. */
function literal(values: unknown[]): string | undefined {
  if (!values.every((value) => typeof value === 'string' || Number.isSafeInteger(value))) return undefined;
  return `Literal[${values.map((value) => JSON.stringify(value)).join(', ')}]`;
}
