import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { parseTraceParent, setGlobalErrorHandler } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import manifest from '../../../package.json' with { type: 'json' };
import type { Logger } from '../../../shared/log.ts';
import { messageOf } from '../../../shared/message-of.ts';
import type { Tracer } from './tracer.ts';

const KINDS = { server: SpanKind.SERVER, client: SpanKind.CLIENT, internal: SpanKind.INTERNAL };
/** A collector that is down must not keep a gateway from stopping, or a function from answering. */
const LONGEST_FLUSH_MS = 1000;

/** The SDK takes its endpoint, headers, sampler and resource from the standard variables. */
export function createOtlpTracer(log: Logger): Tracer {
  const warn = (error: unknown): void => log.warn('spans were not exported', { error: messageOf(error) });
  setGlobalErrorHandler(warn);
  const own = resourceFromAttributes({ 'service.name': 'slateplane', 'service.version': manifest.version });
  const provider = new BasicTracerProvider({
    resource: own.merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
    forceFlushTimeoutMillis: LONGEST_FLUSH_MS,
  });
  const tracer = provider.getTracer('slateplane', manifest.version);

  return {
    start(name, { kind, parent, startedAt }) {
      const remote = parent && parseTraceParent(parent);
      const context = remote ? trace.setSpanContext(ROOT_CONTEXT, { ...remote, isRemote: true }) : ROOT_CONTEXT;
      const span = tracer.startSpan(name, { kind: KINDS[kind], startTime: startedAt }, context);
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
        end(attributes, errorCode) {
          if (!span.isRecording()) return;
          span.setAttributes({ ...attributes(), 'error.type': errorCode });
          if (errorCode) span.setStatus({ code: SpanStatusCode.ERROR });
          span.end();
        },
      };
    },
    flush: () => provider.forceFlush().catch(warn),
  };
}
