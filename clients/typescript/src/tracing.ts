// A program that sets OpenTelemetry up leaves it under this global, which is how copies of its API find each other. So
// the client needs no dependency on it.
const REGISTRY = Symbol.for('opentelemetry.js.api.1');
const ERROR = 2;

type Carrier = Record<string, string | undefined>;

interface Span {
  setStatus(status: { code: number }): void;
  end(): void;
}

interface Registry {
  trace?: {
    getTracer(name: string): {
      startActiveSpan<Result>(name: string, options: object, context: unknown, run: (span: Span) => Result): Result;
    };
  };
  context?: { active(): unknown };
  propagation?: {
    inject(context: unknown, carrier: Carrier, setter: typeof ACCESS): void;
    extract(context: unknown, carrier: Carrier, getter: typeof ACCESS): unknown;
  };
}

const ACCESS = {
  keys: (carrier: Carrier): string[] => Object.keys(carrier),
  get: (carrier: Carrier, key: string): string | undefined => carrier[key],
  set: (carrier: Carrier, key: string, value: string): void => void Object.assign(carrier, { [key]: value }),
};

const registry = (): Registry | undefined => (globalThis as { [REGISTRY]?: Registry })[REGISTRY];

/** Of the span that is active now, if there is one. */
export function currentTraceparent(): string | undefined {
  const { context, propagation } = registry() ?? {};
  if (!context) return undefined;
  const carrier: Carrier = {};
  propagation?.inject(context.active(), carrier, ACCESS);
  return carrier.traceparent;
}

export interface SpanOptions {
  attributes?: Record<string, string>;
  /** Default: the active span. With null, it begins a trace. */
  parent?: string | null;
}

/** An error's message may hold values, so the span says only that it failed. */
export function inSpan<Result>(name: string, options: SpanOptions, run: () => Promise<Result>): Promise<Result> {
  const { trace, context, propagation } = registry() ?? {};
  if (!trace || !context) return run();
  const { attributes, parent } = options;
  const active = context.active();
  const within = (parent && propagation?.extract(active, { traceparent: parent }, ACCESS)) || active;
  return trace
    .getTracer('slateplane')
    .startActiveSpan(name, { attributes, root: parent === null }, within, async (span) => {
      try {
        return await run();
      } catch (error) {
        if ((error as Error | undefined)?.name !== 'Waiting') span.setStatus({ code: ERROR });
        throw error;
      } finally {
        span.end();
      }
    });
}

/** A job goes on with its record's trace. Without one it begins its own, or a pool's jobs would all be in one. */
export function inJobSpan<Result>(
  { className, task, id, traceparent }: { className: string; task: string; id: string; traceparent?: string },
  run: () => Promise<Result>,
): Promise<Result> {
  if (!registry()) return run();
  const attributes = { 'slateplane.class': className, 'slateplane.id': id, 'slateplane.field': task };
  return inSpan(`job ${className}/${task}`, { attributes, parent: traceparent || null }, run);
}
