import { generalToolset } from '../../functions/gateway/mcp/tools.ts';
import { OPENAPI_JSON } from '../../functions/gateway/openapi/document.ts';
import { LIMIT_MEANINGS, LIMITS } from '../../shared/records/limits.ts';
import { REFUSAL_MEANINGS, REFUSAL_STATUS } from '../../shared/records/refusal.ts';
import { blocks, code, codeList, prose, table } from './markdown.ts';
import { propertyTable, type Schema, typeOf } from './schema-rows.ts';

type Content = Record<string, { schema?: Schema }>;

interface RouteObject {
  operationId: string;
  description?: string;
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema?: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, { description?: string; content?: Content }>;
}

const jsonOf = (content?: Content): Schema | undefined => content?.['application/json']?.schema;

function routeSection(method: string, path: string, route: RouteObject): string {
  const inQuery = (route.parameters ?? []).filter((parameter) => parameter.in === 'query');
  const query: Schema = {
    properties: Object.fromEntries(inQuery.map(({ name, schema, description }) => [name, { description, ...schema }])),
    required: inQuery.filter(({ required }) => required).map(({ name }) => name),
  };
  const headers = (route.parameters ?? []).filter((parameter) => parameter.in === 'header').map(({ name }) => name);
  const answers = Object.entries(route.responses).filter(([status]) => status.startsWith('2'));
  return blocks(
    `### ${route.operationId}`,
    code(`${method.toUpperCase()} ${path}`),
    prose(route.description),
    headers.length > 0 ? `Optional headers: ${codeList(headers)}.` : '',
    propertyTable('In the query', query),
    propertyTable('In the body', jsonOf(route.requestBody?.content) ?? {}),
    answers.flatMap(([status, { content }]) => {
      const schema = jsonOf(content);
      if (!schema) return `It answers ${status} with ${content ? 'the bytes' : 'no body'}.`;
      return [`It answers ${status} with ${typeOf(schema)}.`, propertyTable('In the answer', schema)];
    }),
  );
}

export function routesPage(): string {
  const document: {
    paths: Record<string, Record<string, RouteObject>>;
    components: { schemas: Record<string, Schema> };
  } = JSON.parse(OPENAPI_JSON);
  const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({ method, path, route })),
  );
  return blocks(
    '# Routes',
    'Every gateway also serves this as `/openapi.json`. [The guide](../contexts/http-api.md) has what all routes share.',
    table(
      ['Operation', 'Route'],
      routes.map(({ method, path, route: { operationId } }) => [
        `[${operationId}](#${operationId})`,
        code(`${method.toUpperCase()} ${path}`),
      ]),
    ),
    '## Operations',
    routes.map(({ method, path, route }) => routeSection(method, path, route)),
    '## Shapes',
    Object.entries(document.components.schemas).flatMap(([name, schema]) => [
      `### ${name}`,
      prose(schema.description),
      propertyTable('Key', schema) || `It is ${typeOf(schema)}.`,
    ]),
  );
}

export function errorsPage(): string {
  const statuses: Record<string, number> = { ...REFUSAL_STATUS, INTERNAL: 500 };
  return blocks(
    '# Errors',
    'An error is `{error: {code, message}}`. The message says what to do next, and `path` names the faulty part of a request.',
    table(
      ['Code', 'Status', 'Meaning'],
      Object.entries(REFUSAL_MEANINGS).map(([name, meaning]) => [code(name), String(statuses[name]), meaning]),
    ),
  );
}

/** A limit's name ends in its unit. */
function amountOf(name: string, value: number): string {
  const units: [suffix: string, size: number, unit: string][] = [
    ['Bytes', 2 ** 20, ' MiB'],
    ['Bytes', 2 ** 10, ' KiB'],
    ['Bytes', 1, ' bytes'],
    ['Seconds', 3600, ' hours'],
    ['Seconds', 1, ' seconds'],
  ];
  const [, size = 1, unit = ''] = units.find(([suffix, each]) => name.endsWith(suffix) && value % each === 0) ?? [];
  return (value / size).toLocaleString('en-US') + unit;
}

export function limitsPage(): string {
  const names = Object.keys(LIMITS) as (keyof typeof LIMITS)[];
  return blocks(
    '# Limits of the API',
    'A call that is past a limit is refused, and its error names the limit.',
    table(
      ['What', 'At most'],
      names.map((name) => [LIMIT_MEANINGS[name], amountOf(name, LIMITS[name])]),
    ),
  );
}

export function toolsPage(): string {
  const rows = generalToolset([])
    .list()
    .map(({ name, description, inputSchema: { properties = {}, required = [] }, annotations }) => [
      `[${name}](routes.md#${name})`,
      prose(description),
      codeList(required),
      codeList(Object.keys(properties).filter((argument) => !required.includes(argument))),
      annotations?.readOnlyHint ? 'Read-only' : annotations?.destructiveHint ? 'Destructive' : '',
    ]);
  return blocks(
    '# MCP tools',
    "These are the tools of `/mcp`. Each also accepts the other arguments of its route. [The guide](../contexts/mcp.md) says how a class's own tools differ.",
    table(['Tool', 'Does', 'Required', 'Optional', 'Marked'], rows),
  );
}
