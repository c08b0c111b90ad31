import type { Tool } from '@modelcontextprotocol/server';
import type { JsonSchema } from '@valibot/to-json-schema';
import { isMapping } from '../../../../shared/manifests/key-path.ts';
import { type Access, fieldsFor } from '../../../../shared/records/access.ts';
import { invalidAt } from '../../../../shared/records/input-path.ts';
import { quote } from '../../../../shared/records/refusal.ts';
import { isChange } from '../../operations/operation.ts';
import { withBatchCalls } from '../batch-calls.ts';
import { readArguments } from '../read-arguments.ts';
import { DEFAULT_CHARACTERS } from '../result-size.ts';
import { COMMON_INSTRUCTIONS, GENERAL_TOOLS, hintsOf, type OperationTool, type Toolset } from '../tools.ts';
import { toInput, withoutBlanks } from './arguments.ts';
import {
  glossary,
  indexedNames,
  listOf,
  namesOf,
  objectOf,
  oneOf,
  type Properties,
  premiseProperties,
  sectionProperties,
  sentences,
  whereProperties,
  writeProperties,
} from './schemas.ts';

/** Accepted, but not offered: they are for programs, and strict mode would make a model invent a value for each. */
const UNOFFERED = ['class', 'namespace', 'worker', 'idempotency_key', 'max_attempts', 'partial'];

const WRITE_DESCRIPTION =
  'Writes fields of a record, all or none. CONFLICT lists what has changed: think again with those values, then ' +
  'write with their versions. LEASE_LOST means that the task is no longer yours: stop working on it.';

/** The tools of /mcp/classes/{class}: those of /mcp that the caller's roles allow, typed by the class. */
export function classToolset(access: Access): Toolset {
  const { name: className } = access.spec;
  const offered = [...GENERAL_TOOLS].filter(([name]) => isOffered(access, name));
  const unbound = new Map(offered.map(([name, general]) => [name, classTool(access, general)]));
  const tools = new Map<string, OperationTool>();
  for (const [name, tool] of unbound) {
    const read = withBatchCalls(tool.read, unbound);
    tools.set(name, { ...tool, read: (given) => inClass(className, tool, read(given)) });
  }
  // Here a batch can do only what the other tools can.
  const batchHints = { destructiveHint: access.mayDelete || access.manage.size > 0 };
  const opening = `These tools share the records of ${quote(className)} with other agents.`;
  return {
    instructions: sentences(opening, aboutClass(access), COMMON_INSTRUCTIONS) ?? '',
    tools,
    list: () =>
      [...tools].map(([name, { operation, schema }]) => ({
        name,
        description: name === 'write' ? WRITE_DESCRIPTION : operation.description,
        inputSchema: schema as Tool['inputSchema'],
        annotations: { ...hintsOf(operation), ...(name === 'batch' && batchHints) },
      })),
  };
}

function inClass(className: string, { schema }: OperationTool, input: unknown): unknown {
  if (!isMapping(input)) return input;
  if ((input.class ?? className) !== className) {
    throw invalidAt(['class'], `must be left out: these tools are for ${quote(className)}.`);
  }
  // Here a page keeps to the default size even with a `limit`.
  const size = schema.properties?.cursor && { max_characters: DEFAULT_CHARACTERS };
  return { ...size, ...input, class: className };
}

function aboutClass({ spec, roles }: Access): string | undefined {
  const held = glossary(spec.roles.filter(({ name }) => roles.includes(name)));
  return sentences(spec.description, held && `Your roles:\n${held}`);
}

/** The tasks that a tool's `field` may name, or undefined for a tool that is not about a task. */
function tasksFor(access: Access, tool: string): string[] | undefined {
  if (['claim', 'claim_next', 'renew', 'release'].includes(tool)) return [...access.claim];
  if (tool === 'reopen') return [...new Set([...access.claim, ...access.manage])];
  if (tool === 'cancel') return [...access.manage];
  if (tool === 'count_tasks') return namesOf(fieldsFor(access, 'read').filter(({ mode }) => mode === 'task'));
  return undefined;
}

function isOffered(access: Access, tool: string): boolean {
  const changes = access.write.size + access.claim.size > 0;
  const offered: Record<string, boolean> = {
    list_classes: false,
    describe_class: false,
    create_record: changes,
    checkpoint: changes || access.spec.checkpoint.required.some((role) => access.roles.includes(role)),
    write: access.write.size > 0,
    batch: changes || access.manage.size > 0 || access.mayDelete,
    delete_record: access.mayDelete,
  };
  return offered[tool] ?? tasksFor(access, tool)?.length !== 0;
}

function classTool(access: Access, { operation, schema: general }: OperationTool): OperationTool {
  const { name: tool } = operation;
  const properties: Properties = {};
  for (const [name, schema] of Object.entries(general.properties ?? {}) as [string, JsonSchema][]) {
    if (UNOFFERED.includes(name)) continue;
    const plain = general.required?.includes(name) ? schema : withZeroAsDefault(schema);
    Object.assign(properties, typedByClass(access, tool, name, schema) ?? { [name]: plain });
  }
  const required = (general.required ?? []).filter((name) => name in properties);
  const schema = objectOf(properties, required);
  // The operation reads each field's value by that field's type.
  const anObject: JsonSchema = { type: 'object' };
  const lenient = {
    ...schema,
    properties: { ...general.properties, ...properties, values: anObject, where: anObject },
  };

  function read(given: unknown): unknown {
    const all = readArguments(lenient, given);
    return isMapping(all) ? toInput(access, tool, withoutBlanks(all, schema)) : all;
  }
  return { operation, schema, read };
}

function withZeroAsDefault(schema: JsonSchema): JsonSchema {
  if (schema.type !== 'number' && schema.type !== 'integer') return schema;
  return { ...schema, minimum: undefined, description: sentences(schema.description, '0 is as if left out.') };
}

/** What takes the place of one argument of /mcp, which may be nothing. Undefined keeps it as it is. */
function typedByClass(access: Access, tool: string, name: string, general: JsonSchema): Properties | undefined {
  const { spec } = access;
  const readable = fieldsFor(access, 'read');
  const choice = (names: string[], description = general.description): Properties =>
    names.length > 0 ? { [name]: listOf(oneOf(names), description) } : {};

  switch (name) {
    case 'writes':
      return writeProperties(access, tool);
    case 'premises':
      return premiseProperties(access, tool);
    case 'where':
      return whereProperties(access, tool);
    case 'sections':
      return sectionProperties(access);
    case 'role':
      return { role: oneOf(access.roles) };
    case 'reopen':
      return choice(tasksFor(access, 'reopen') ?? []);
    case 'fields':
      return choice(
        namesOf(readable),
        tool === 'get_record' ? sentences(general.description, glossary(readable)) : 'Give only these fields.',
      );
    case 'field': {
      const tasks = tasksFor(access, tool);
      const about = tool.startsWith('claim') ? glossary(fieldsFor(access, 'claim')) : undefined;
      return tasks && { field: oneOf(tasks, 'string', about) };
    }
    case 'id': {
      // Many hosts show a model no instructions, so the tool that every role has tells of the class too.
      const about = tool === 'get_record' && aboutClass(access);
      const pattern = tool === 'create_record' && spec.idPattern && `It must match ${spec.idPattern}`;
      return { id: { type: 'string', description: sentences(general.description, about, pattern) } };
    }
    case 'calls': {
      const changes = [...GENERAL_TOOLS].filter(([each, { operation }]) => each !== tool && isChange(operation));
      const operation = oneOf(changes.map(([each]) => each).filter((each) => isOffered(access, each)));
      const text: JsonSchema = { type: 'string', description: "That tool's arguments, as JSON text." };
      return { calls: listOf(objectOf({ operation, arguments: text }, ['operation', 'arguments'])) };
    }
    case 'search':
      return readable.some((field) => 'search' in field && field.search) ? undefined : {};
    case 'order_by': {
      // No enum, which would leave strict mode no way to ask for the default order.
      const keys = [...indexedNames(readable), '@created', '@updated'].join(', ');
      return { order_by: { type: 'string', description: `One of ${keys}. With - in front, descending.` } };
    }
    case 'version':
      return tool === 'delete_record' ? {} : undefined;
    case 'archived':
      return spec.ttl?.archive ? undefined : {};
    case 'limit':
      return tool === 'claim_next' ? {} : undefined;
    default:
      return undefined;
  }
}
