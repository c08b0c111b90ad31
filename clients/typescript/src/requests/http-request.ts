import { type OperationName, ROUTES } from '../generated/routes.ts';
import { path as encodedPath, type Query, queryString } from '../values/encode.ts';
import { type Term, whereQuery } from '../values/where.ts';
import type { HttpRequest } from './send.ts';

/** A call as a batch names it, with its inputs in the gateway's form. */
export interface Call {
  operation: OperationName;
  [input: string]: unknown;
}

/** What a call has beside its inputs: in a batch as keys, and on its own route as headers. */
export interface Envelope {
  idempotency_key?: string;
  traceparent?: string;
}

/** The request for a call on its own route. */
export function httpRequestOf(
  call: Call,
  className?: string,
  { idempotency_key: key, traceparent }: Envelope = {},
): HttpRequest {
  const { method, path: template } = ROUTES[call.operation];
  const inputs: Record<string, unknown> = { ...call, operation: undefined };
  const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = name === 'class' ? className : inputs[name];
    if (name in inputs) inputs[name] = undefined;
    return encodedPath`${value as string}`;
  });
  const headers: Record<string, string> = key === undefined ? {} : { 'idempotency-key': key };
  if (traceparent) headers.traceparent = traceparent;
  if (method === 'GET' || method === 'DELETE') return { method, path: path + queryString(queryOf(inputs)), headers };
  return { method, path, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(inputs) };
}

function queryOf({ fields, where = [], ...others }: { fields?: string[]; where?: Term[] }): Query {
  return { ...others, fields: fields?.join(','), ...whereQuery(where) };
}
