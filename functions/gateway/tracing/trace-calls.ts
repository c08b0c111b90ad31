import { Refusal } from '../../../shared/records/refusal.ts';
import type { CallSet } from '../callers/lanes.ts';
import type { BatchResult } from '../calls/batch/reply.ts';
import type { OperationCall } from '../calls/call-context.ts';
import { type Attributes, type Tracer, validTraceparent } from './tracer.ts';

/**
 * Runs a request with a span for each of its calls. A batch has none of its own, since a client puts the calls of
 * unrelated jobs in one. Each call goes on under its span, so a record that it creates keeps that as its parent.
 */
export async function traceCalls<Answer>(
  tracer: Tracer,
  { operation, options }: OperationCall,
  { calls }: CallSet,
  identity: string,
  run: () => Promise<Answer>,
): Promise<Answer> {
  const spans = calls.map((call) => {
    const parent = validTraceparent(call.traceparent) ?? options.traceparent;
    const span = tracer.start(call.operation.name, { kind: 'server', parent });
    call.traceparent = span.traceparent;
    return span;
  });
  if (!operation.unpack) options.traceparent = calls[0]?.traceparent;

  function end(codeOf: (index: number) => string | undefined): void {
    for (const [index, span] of spans.entries()) {
      span.end(() => ({ ...attributesOf(calls[index]?.input), 'enduser.id': identity }), codeOf(index));
    }
  }

  try {
    const answer = await run();
    const results = operation.unpack ? (answer as { results: BatchResult[] }).results : [];
    end((index) => (results[index] as { error?: { code: string } } | undefined)?.error?.code);
    return answer;
  } catch (error) {
    end(() => (error instanceof Refusal ? error.code : 'INTERNAL'));
    throw error;
  }
}

const LONGEST_NAME = 256;

/** The attributes that say what a span is about. A refused call may have any input. */
export function attributesOf(input: unknown): Attributes {
  const given = input as Record<string, unknown>;
  const name = (key: string): string | undefined =>
    typeof given[key] === 'string' ? given[key].slice(0, LONGEST_NAME) : undefined;
  return { 'slateplane.class': name('class'), 'slateplane.id': name('id'), 'slateplane.field': name('field') };
}
