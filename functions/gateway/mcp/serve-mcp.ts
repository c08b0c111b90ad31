import { type CallToolResult, ProtocolErrorCode } from '@modelcontextprotocol/server';
import type { HonoRequest } from 'hono';
import { isMapping } from '../../../shared/manifests/key-path.ts';
import { findInexact } from '../../../shared/records/exact-json.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { LEASES_KEY } from '../../../shared/records/views/lease-report.ts';
import type { Caller } from '../callers/caller.ts';
import type { Gateway } from '../gateway.ts';
import { bearerToken, headerText, readBody, traceparentOf } from '../http/decode-request.ts';
import { jsonReply, type RequestReport, reportError } from '../http/respond.ts';
import { otherRecord } from '../lease-tokens/confinement.ts';
import { whoami } from '../operations/classes.ts';
import type { AnyOperation } from '../operations/operation.ts';
import { callTool } from './call-tool.ts';
import { cancelCall, cancellable } from './cancellations.ts';
import { classToolset } from './class-tools/toolset.ts';
import { parseFence } from './fence.ts';
import { holderToolset } from './holder-tools.ts';
import { answerMessage } from './protocol.ts';
import { generalToolset, type Toolset } from './tools.ts';

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

/** Stateless Streamable HTTP. A bad token is an HTTP 401, as MCP requires; any other refusal of a tool is its result. */
export async function serveMcp(
  gateway: Gateway,
  request: HonoRequest,
  report: RequestReport,
  allowedOrigins: string[],
): Promise<Response> {
  report.protocol = 'mcp';
  checkOrigin(request, allowedOrigins);
  if (request.method !== 'POST') {
    const response = protocolError(405, ProtocolErrorCode.InvalidRequest, 'Send each message as a POST.', report);
    response.headers.set('allow', 'POST');
    return response;
  }
  const token = bearerToken(request);
  let refusal: unknown;
  const refuseLater = (error: unknown): undefined => {
    if (isUnauthenticated(error)) throw error;
    refusal ??= error;
  };
  const caller = await gateway.identify(token).catch(refuseLater);
  const lease = caller?.principal.lease;
  report.identity = caller?.principal.identity;
  report.fence = lease?.version;

  const text = await gateway.traffic.receive(
    report.identity ?? 'unidentified',
    request,
    () => readBody(request),
    report.fence,
  );
  let message: unknown;
  try {
    message = JSON.parse(text);
  } catch {
    return protocolError(400, ProtocolErrorCode.ParseError, 'The body is not JSON.', report);
  }
  // A batch would count once against the rate limit, and could outgrow a reply.
  if (!isMapping(message)) {
    return protocolError(400, ProtocolErrorCode.InvalidRequest, 'Send one JSON-RPC message, not a batch.', report);
  }
  refusal ??= inexactArgument(text);

  const worker = headerText(request, 'slateplane-worker') || undefined;
  const fence = parseFence(request.header('slateplane-fence'));
  const className = request.param('class');
  const isCall = message.method === 'tools/call';
  let toolset = generalToolset([]);
  try {
    // The call itself asks whether the lease is live, and a retried release must get through although it is not.
    if (isCall && caller && lease) toolset = toolsetFor(caller, className);
    else if (!refusal && (!isCall || className !== undefined))
      toolset = await confirmedToolset(gateway, token, className);
  } catch (error) {
    refuseLater(error);
  }
  if (refusal && !isCall) throw refusal;

  const params = isMapping(message.params) ? message.params : {};
  // An id of any other type is refused below, and may be too deep to encode.
  const callKey = (id: unknown): string => JSON.stringify([token, worker, typeof id === 'object' ? null : id]);
  if (message.method === 'notifications/cancelled') cancelCall(callKey(params.requestId));
  const ownKey = callKey(message.id);
  // The SDK never sees the arguments: it would refuse null, which is how Go clients send none.
  const given = params.arguments;
  delete params.arguments;

  const response = await answerMessage(request.raw.headers, message, toolset, async (tool) => {
    report.operation = tool.operation.name;
    const notes = new Set<string>();
    try {
      if (refusal) throw refusal;
      const idempotencyKey = headerText(request, 'idempotency-key') || undefined;
      const options = {
        token,
        traceparent: traceparentOf(request),
        identity: report.identity ?? '',
        worker,
        idempotencyKey,
        fence,
        isHolder: lease !== undefined,
      };
      const { json, leases } = await cancellable(
        ownKey,
        () => request.raw.signal,
        (signal) => callTool(gateway, { ...options, signal }, toolset, tool, given, notes),
      );
      return { ...resultOf(json, notes), ...(leases.length > 0 && { _meta: { [LEASES_KEY]: leases } }) };
    } catch (error) {
      refusal = error;
      return { ...resultOf(reportError(error, report)[1], notes), isError: true };
    }
  });
  if (isUnauthenticated(refusal)) throw refusal;
  if (!response.ok) report.code = 'INVALID_REQUEST';
  return jsonReply((await response.text()) || null, response.status, report);
}

function checkOrigin(request: HonoRequest, allowed: string[]): void {
  const origin = request.header('origin');
  if (origin === undefined || allowed.includes(origin) || isOwn(origin, request)) return;
  const advice = "An operator can add it to the gateway's --allowed-origins.";
  throw new Refusal('FORBIDDEN', `The origin ${quote(origin)} may not call MCP here. ${advice}`);
}

/** A page that has rebound its own name to this address has a matching Host, but cannot have a certificate for it. */
function isOwn(origin: string, request: HonoRequest): boolean {
  if (!URL.canParse(origin)) return false;
  const { host, hostname, protocol } = new URL(origin);
  return host === request.header('host') && (protocol === 'https:' || LOOPBACK.includes(hostname));
}

/** The tools of /mcp, of one class, or of a lease token's record. */
function toolsetFor(caller: Caller, className: string | undefined): Toolset {
  const { lease } = caller.principal;
  if (!lease) return className === undefined ? generalToolset(caller.classes()) : classToolset(caller.live(className));
  if ((className ?? lease.className) !== lease.className) throw otherRecord(lease);
  return holderToolset(caller, lease);
}

/** The same, under rules and a token that the database has just confirmed. */
async function confirmedToolset(gateway: Gateway, token: string, className: string | undefined): Promise<Toolset> {
  const choose: AnyOperation = {
    ...whoami,
    answer: (_stored, _input, { caller }) => toolsetFor(caller, className),
  };
  return (await gateway.answer(choose, {}, { token })) as Toolset;
}

/** The first text stays one JSON value, for programs that parse it. */
function resultOf(json: string, notes: Set<string>): CallToolResult {
  const note = [...notes].join(' ');
  let texts = [json];
  if (note) texts = json === 'null' ? [json, note] : [JSON.stringify({ ...JSON.parse(json), note })];
  return { content: texts.map((text) => ({ type: 'text', text })) };
}

/** The refusal of anything in the message that parsing has changed, such as 9007199254740993. */
function inexactArgument(text: string): Refusal | undefined {
  const inexact = findInexact(text);
  if (!inexact) return undefined;
  const { path, problem } = inexact;
  return invalidAt(path[0] === 'params' && path[1] === 'arguments' ? path.slice(2) : path, problem);
}

function isUnauthenticated(error: unknown): boolean {
  return error instanceof Refusal && error.code === 'UNAUTHENTICATED';
}

function protocolError(status: number, code: number, message: string, report: RequestReport): Response {
  report.code = 'INVALID_REQUEST';
  return jsonReply(JSON.stringify({ jsonrpc: '2.0', id: null, error: { code, message } }), status, report);
}
