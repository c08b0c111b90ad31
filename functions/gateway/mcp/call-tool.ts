import { invalidAt } from '../../../shared/records/input-path.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { type LeaseReport, reportLeases } from '../../../shared/records/views/lease-report.ts';
import type { CallOptions } from '../calls/call-context.ts';
import type { Gateway } from '../gateway.ts';
import { type AnyOperation, isChange } from '../operations/operation.ts';
import { withEnumNotes } from './enum-notes.ts';
import { type Fence, fenced, withVersionedFences } from './fence.ts';
import {
  confirmLeases,
  type Host,
  holderName,
  ignoreRefusal,
  type RecordName,
  withFullLength,
  withHostWorker,
  withShortFirstLease,
} from './leases.ts';
import { type ErrorBody, type GatewayTool, type Input, readCall, type ToolCall } from './read-call.ts';
import { DEFAULT_CHARACTERS, fitChanges, fitRefusal, withinSize } from './result-size.ts';
import { addTaskStates } from './task-states.ts';
import type { Toolset } from './tools.ts';

/** What the request says beside a tool's arguments. Its `worker` and `idempotencyKey` are from its headers. */
export interface ToolOptions extends CallOptions {
  identity: string;
  fence: Fence | undefined;
  /** It has a lease token, and so no leases of its own to look after. */
  isHolder: boolean;
}

export interface ToolAnswer {
  json: string;
  leases: LeaseReport[];
}

/** It throws a Refusal. What the model should know beside the answer or the refusal goes into `notes`. */
export async function callTool(
  gateway: Gateway,
  options: ToolOptions,
  { tools, className }: Toolset,
  tool: GatewayTool,
  given: unknown,
  notes: Set<string>,
): Promise<ToolAnswer> {
  const call = readCall(tools, tool, given, notes);
  const input = className === undefined ? call.input : inClass(className, tool, call.input);
  try {
    return await perform(gateway, options, tool.operation, { ...call, input }, notes);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const body = call.reword(error.toJSON().error);
    fitRefusal(body, notes);
    const { code, message, ...details } = body;
    throw Object.assign(new Refusal(code, message, details), { cause: error.cause });
  }
}

function inClass(className: string, { accepted }: GatewayTool, input: Input): Input {
  if ((input.class ?? className) !== className) {
    throw invalidAt(['class'], `must be left out: these tools are for ${quote(className)}.`);
  }
  // Here a page keeps to the default size even with a `limit`.
  const size = accepted.properties?.cursor && { max_characters: DEFAULT_CHARACTERS };
  return { ...size, ...input, class: className };
}

async function perform(
  gateway: Gateway,
  { token, identity, signal, traceparent, fence, isHolder, worker: hostWorker, idempotencyKey: hostKey }: ToolOptions,
  declared: AnyOperation,
  call: ToolCall,
  notes: Set<string>,
): Promise<ToolAnswer> {
  const { max_characters, worker: namedWorker, idempotency_key, ...rest } = call.input;
  const { name } = declared;
  let input = fence ? fenced(name, rest, fence) : rest;
  const operation = forModels(declared, charactersFor(declared, input, max_characters), notes);

  const host: Host = {
    identity,
    worker: hostWorker,
    answer: (step, stepInput, worker) => gateway.answer(step, stepInput, { token, worker }),
  };
  const record = isHolder ? undefined : recordOf(input);
  if (record && name === 'renew') input = await withFullLength(host, record, input);
  else if (record && name !== 'create_record' && name !== 'release') {
    await confirmLeases(host, record, notes).catch(ignoreRefusal);
  }
  const options = { token, signal, traceparent, overMcp: true };
  // An agent that was told to name itself in every call does so in reads too.
  if (!isChange(operation)) return { json: await gateway.perform(operation, input, options), leases: [] };

  const idempotencyKey = textOf('idempotency_key', idempotency_key) ?? hostKey;
  async function changeAs(worker: string | undefined): Promise<ToolAnswer> {
    const marked =
      hostWorker && (worker !== hostWorker || input.wait) ? withHostWorker(operation, hostWorker) : operation;
    const answer = JSON.parse(await gateway.perform(marked, input, { ...options, worker, idempotencyKey }));
    const leases = reportLeases(name, { ...input, worker }, answer);
    await addTaskStates(host, name, input, answer, notes);
    if (call.members) rewordResults(call.members, answer.results);
    fitChanges(answer, notes);
    return { json: JSON.stringify(answer), leases };
  }
  const worker = textOf('worker', namedWorker) ?? hostWorker;
  try {
    return await changeAs(worker);
  } catch (error) {
    const task = error instanceof Refusal && error.code === 'LEASE_LOST' && error.details.field;
    if (!record || typeof task !== 'string') throw error;
    const holder = hostWorker && (await holderName(host, record, task, worker).catch(ignoreRefusal));
    if (holder) return changeAs(holder);
    if (worker !== hostWorker) {
      notes.add(
        `This call named the worker ${quote(worker ?? '')}. Each call must name the same as your own claim did.`,
      );
    }
    throw error;
  }
}

function rewordResults(members: (ToolCall | undefined)[], results: { error?: ErrorBody }[]): void {
  for (const [index, result] of results.entries()) {
    if (result.error) result.error = members[index]?.reword(result.error) ?? result.error;
  }
}

function forModels(declared: AnyOperation, characters: number, notes: Set<string>): AnyOperation {
  let operation = withVersionedFences(declared);
  const givesRecordOrPage = declared.shorten && !declared.claims;
  if (givesRecordOrPage && characters < Infinity) operation = withinSize(operation, characters, notes);
  if (declared.name === 'claim_next') operation = withShortFirstLease(operation, notes);
  if ('where' in declared.input.entries) operation = withEnumNotes(operation, notes);
  return operation;
}

/** A caller that says how many items it wants, or which fields of one record, gets them whatever their size. */
function charactersFor({ name }: AnyOperation, { limit, fields }: Input, asked: unknown): number {
  if (asked !== undefined) {
    if (Number.isInteger(asked) && Number(asked) > 0) return Number(asked);
    throw invalidAt(['max_characters'], 'must be a whole number, and at least 1.');
  }
  const namesFields = name === 'get_record' && Array.isArray(fields) && fields.length > 0;
  return limit !== undefined || namesFields ? Infinity : DEFAULT_CHARACTERS;
}

function recordOf({ class: className, id }: Input): RecordName | undefined {
  return typeof className === 'string' && typeof id === 'string' ? { class: className, id } : undefined;
}

function textOf(name: string, value: unknown): string | undefined {
  if (value === undefined || typeof value === 'string') return value;
  throw invalidAt([name], 'must be a string.');
}
