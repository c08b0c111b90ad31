import type { Tool } from '@modelcontextprotocol/server';
import type { JsonSchema } from '@valibot/to-json-schema';
import { isMapping } from '../../../../shared/manifests/key-path.ts';
import { type Access, fieldsFor } from '../../../../shared/records/access.ts';
import { invalidAt } from '../../../../shared/records/input-path.ts';
import { quote } from '../../../../shared/records/refusal.ts';
import { readArguments } from '../read-arguments.ts';
import { DEFAULT_CHARACTERS } from '../result-size.ts';
import { COMMON_INSTRUCTIONS, GENERAL_TOOLS, hintsOf, type OperationTool, type Toolset } from '../tools.ts';
import { toInput, withoutBlanks } from './arguments.ts';
import {
  glossary,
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

type ClassTool = OperationTool & { schema: JsonSchema };

/** Accepted, but not offered: they are for programs, and strict mode would make a model invent a value for each. */
const UNOFFERED = ['class', 'namespace', 'worker', 'idempotency_key', 'max_attempts', 'partial'];

const WRITE_DESCRIPTION =
  'Writes fields of a record, all or none. CONFLICT lists what has changed: think again with those values, then ' +
  'write with their versions. LEASE_LOST means that the task is no longer yours: stop working on it.';

/** The tools of /mcp/classes/{class}: those of /mcp that the caller's roles allow, typed by the class. */
export function classToolset(access: Access): Toolset {
  const { spec } = access;
  const tools = new Map<string, ClassTool>();
  for (const [name, general] of GENERAL_TOOLS) if (isOffered(access, name)) tools.set(name, classTool(access, general));
  const opening = `These tools share the records of ${quote(spec.name)} with other agents.`;
  return {
    instructions: sentences(opening, aboutClass(access), COMMON_INSTRUCTIONS) ?? '',
    tools,
    list: () =>
      [...tools].map(([name, { operation, schema }]) => ({
        name,
        description: name === 'write' ? WRITE_DESCRIPTION : operation.description,
        inputSchema: schema as Tool['inputSchema'],
        annotations: hintsOf(operation),
      })),
  };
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
    // Its calls have no one schema, which strict mode needs.
    batch: false,
    create_record: changes,
    checkpoint: changes || access.spec.checkpoint.required.some((role) => access.roles.includes(role)),
    write: access.write.size > 0,
    delete_record: access.mayDelete,
  };
  return offered[tool] ?? tasksFor(access, tool)?.length !== 0;
}

function classTool(access: Access, { operation, schema: general }: ClassTool): ClassTool {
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
    if (!isMapping(all)) return all;
    const { name } = access.spec;
    if ((all.class ?? name) !== name)
      throw invalidAt(['class'], `must be left out: these tools are for ${quote(name)}.`);
    const input = toInput(access, tool, withoutBlanks(all, schema));
    // Here a page keeps to the default size even with a `limit`.
    return { ...('cursor' in properties && { max_characters: DEFAULT_CHARACTERS }), ...input, class: name };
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
      return whereProperties(access);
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
    case 'archived':
      return spec.ttl?.archive ? undefined : {};
    case 'limit':
      return tool === 'claim_next' ? {} : undefined;
    default:
      return undefined;
  }
}
