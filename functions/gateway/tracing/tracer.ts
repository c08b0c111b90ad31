/** What the gateway needs of OpenTelemetry, which is loaded only if it is asked for. */
export interface Tracer {
  start(name: string, options: SpanOptions): Span;
  /** Sends the spans that have ended. */
  flush(): Promise<void>;
}

export interface SpanOptions {
  kind: 'server' | 'client' | 'internal';
  /** Without it, the span begins a trace. */
  parent: string | undefined;
  /** Milliseconds since 1970. Default: now. */
  startedAt?: number;
}

export interface Span {
  /** For what is done within it. */
  traceparent: string;
  /** The attributes are asked for only if it is sampled. They must hold no value of a record. */
  end(attributes: () => Attributes, errorCode?: string): void;
}

export type Attributes = Record<string, string | number | undefined>;

const TRACEPARENT = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/** As the standard asks, one that is malformed counts as none. */
export function validTraceparent(text: string | undefined): string | undefined {
  return text !== undefined && TRACEPARENT.test(text) ? text : undefined;
}
