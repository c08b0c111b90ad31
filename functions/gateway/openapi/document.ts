import type { JsonSchema } from '@valibot/to-json-schema';
import type { GenericSchema } from 'valibot';
import manifest from '../../../package.json' with { type: 'json' };
import type { Operator } from '../../../shared/records/finding/filters.ts';
import { REFUSAL_STATUS } from '../../../shared/records/refusal.ts';
import { errorSchema } from '../../../shared/records/views/answers.ts';
import { classHistory } from '../operations/feed.ts';
import { downloadFile, uploadFile } from '../operations/files.ts';
import { OPERATIONS } from '../operations/index.ts';
import { type AnyOperation, isChange, takesBody } from '../operations/operation.ts';
import { OPEN_PATHS } from './open-paths.ts';
import { componentSchemas, json, schemaObject } from './schemas.ts';

const ONLY_FOR_CHANGES = [409, 422];
const STATUSES = [...new Set(Object.values(REFUSAL_STATUS))];

const CHANGE_HEADERS = {
  'Idempotency-Key': 'For 24 hours, the same request under this key gets its first answer and changes nothing.',
  'Slateplane-Worker': 'Tells apart workers that share an identity. A lease belongs to the worker that claimed it.',
};

const ANY_BYTES = { '*/*': {} };

const EVENT_STREAM = {
  'text/event-stream': {
    schema: {
      type: 'string',
      description: 'Server-sent events: each has one event as its data and a cursor as its id. Last-Event-ID resumes.',
    },
  },
};

/** OpenAPI 3.1 as JSON, derived from the declarations that serve the routes. */
export const OPENAPI_JSON: string = JSON.stringify(openApiDocument());

function openApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const operation of OPERATIONS) {
    paths[operation.path] = { ...paths[operation.path], [operation.method.toLowerCase()]: operationObject(operation) };
  }
  paths[uploadFile.path] = { put: uploadObject(), get: downloadObject() };
  return {
    openapi: '3.1.0',
    info: {
      title: 'slateplane',
      version: manifest.version,
      description:
        'Records that agents share without overwriting each other, acting on stale facts or doing a task twice.',
      license: { name: manifest.license, identifier: manifest.license },
    },
    // Relative to the document, so it holds behind any proxy or path prefix.
    servers: [{ url: '.' }],
    security: [{ token: [] }],
    paths: { ...paths, ...OPEN_PATHS },
    components: {
      securitySchemes: {
        token: { type: 'http', scheme: 'bearer', description: 'An API key, a service account token or an OIDC token.' },
      },
      schemas: componentSchemas(),
      responses: Object.fromEntries(STATUSES.map((status) => [`Refused${status}`, refusalResponse(status)])),
    },
  };
}

function operationObject(operation: AnyOperation): object {
  const { properties = {}, required = [], ...object } = schemaObject(operation.input);
  const inputs = Object.entries(properties as Record<string, JsonSchema>);
  const inPath = (name: string): boolean => operation.path.includes(`{${name}}`);
  const others = inputs.filter(([name]) => !inPath(name));
  const parameters = inputs
    .filter(([name]) => inPath(name))
    .map(([name, schema]) => parameter(name, 'path', schema, true));
  const common = { operationId: operation.name, description: operation.description, responses: responses(operation) };
  const headers = Object.entries(isChange(operation) ? CHANGE_HEADERS : {}).map(([name, description]) =>
    parameter(name, 'header', { type: 'string', description }, false),
  );
  if (!takesBody(operation)) {
    const query = others.map(([name, schema]) => queryParameter(name, schema, required.includes(name)));
    const operators = 'where' in properties ? operatorParameters() : [];
    return { ...common, parameters: [...parameters, ...query, ...operators, ...headers] };
  }
  const body = {
    ...object,
    properties: Object.fromEntries(others),
    required: required.filter((name) => !inPath(name)),
  };
  return {
    ...common,
    parameters: [...parameters, ...headers],
    requestBody: { required: body.required.length > 0, content: json(body) },
  };
}

function uploadObject(): object {
  return { ...operationObject(uploadFile), requestBody: { content: ANY_BYTES } };
}

function downloadObject(): object {
  const { parameters, responses, ...common } = operationObject({ ...downloadFile, output: uploadFile.output }) as {
    parameters: object[];
    responses: object;
  };
  const range = parameter('Range', 'header', { type: 'string', description: 'Such as bytes=0-1023.' }, false);
  return {
    ...common,
    parameters: [...parameters, range],
    responses: {
      ...responses,
      200: { description: 'The file.', content: ANY_BYTES },
      206: { description: 'The start of the range, or all of it. Content-Range says which.', content: ANY_BYTES },
      409: { $ref: '#/components/responses/Refused409' },
      416: { description: 'The range starts past the end of the file.' },
    },
  };
}

function parameter(name: string, place: string, { description, ...schema }: JsonSchema, required: boolean): object {
  return { name, in: place, required, description, schema };
}

/** A list in a query holds only text: `fields=a,b`, and `where=a:1&where=b:2`. */
function queryParameter(name: string, schema: JsonSchema, required: boolean): object {
  if (schema.type !== 'array') return parameter(name, 'query', schema, required);
  const description = name === 'where' ? `Each is field:value. ${schema.description}` : schema.description;
  return {
    ...parameter(name, 'query', { ...schema, description, items: { type: 'string' } }, required),
    explode: name !== 'fields',
  };
}

function operatorParameters(): object[] {
  const meanings: Record<Exclude<Operator, 'eq'>, string> = {
    in: 'is one of those in a JSON array',
    gt: 'is greater',
    gte: 'is greater or equal',
    lt: 'is less',
    lte: 'is less or equal',
    contains: 'is an array with this element',
    set: 'is set (true) or is not (false)',
    at_max: 'is a counter that has reached its maximum (true) or has not (false)',
  };
  return Object.entries(meanings).map(([op, meaning]) => {
    const description = `Each is field:value. The field's value ${meaning}.`;
    return queryParameter(`where.${op}`, { type: 'array', description }, false);
  });
}

function responses(operation: AnyOperation): object {
  const { output, status = 200 } = operation;
  const present = output.type === 'nullable' && 'wrapped' in output ? (output.wrapped as GenericSchema) : undefined;
  const content = { ...json(schemaObject(present ?? output)), ...(operation === classHistory && EVENT_STREAM) };
  const refusals = STATUSES.filter((each) => isChange(operation) || !ONLY_FOR_CHANGES.includes(each));
  return {
    ...(output.type === 'null'
      ? { 204: { description: 'Done.' } }
      : { [status]: { description: status === 201 ? 'Created.' : 'Done.', content } }),
    ...(present && { 204: { description: 'There is nothing to give.' } }),
    ...Object.fromEntries(refusals.map((each) => [each, { $ref: `#/components/responses/Refused${each}` }])),
    431: { description: 'The address and the headers together are over 16 KiB. This reply has no body.' },
  };
}

function refusalResponse(status: number): object {
  const codes = Object.entries(REFUSAL_STATUS).flatMap(([code, each]) => (each === status ? code : []));
  const retryAfter = {
    description: 'Seconds to wait before trying again.',
    required: true,
    schema: { type: 'integer' },
  };
  return {
    description: `${codes.join(', ')}. The message says what to do next.`,
    headers: status === 429 || status === 503 ? { 'Retry-After': retryAfter } : undefined,
    content: json(schemaObject(errorSchema)),
  };
}
