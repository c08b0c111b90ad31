import type { Logger } from '../../../shared/log.ts';
import type { Tracer } from './tracer.ts';

/** The tracer that the environment asks for, if any. */
export async function tracerFromEnvironment(log: Logger): Promise<Tracer | undefined> {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_SDK_DISABLED } = process.env;
  if (!(OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) || OTEL_SDK_DISABLED === 'true')
    return undefined;
  return (await import('./otlp-tracer.ts')).createOtlpTracer(log);
}
