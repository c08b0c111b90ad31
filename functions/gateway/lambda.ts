import type { LambdaFunctionURLEvent } from 'aws-lambda';
import { createLogger } from '../../shared/log.ts';
import { parseOrigins } from '../../shared/origins.ts';
import { upstreamsIn } from '../../shared/upstreams/upstreams-in.ts';
import { connectFromLambda } from '../lambda/database.ts';
import { createFreezeGuard } from '../lambda/freeze-guard.ts';
import { answerEvent, type FunctionUrlResult } from '../lambda/function-url.ts';
import { createGatewayApp } from './http/app.ts';
import { tracerFromEnvironment } from './tracing/load-tracer.ts';

/** Of the function's time, for a new connection before a call to an upstream and for its charge afterwards. */
const SPARE_SECONDS = 8;

const { SLATEPLANE_UPSTREAMS: upstreamsFile, SLATEPLANE_TIMEOUT: timeoutSeconds } = process.env;
const log = createLogger();
const database = connectFromLambda(log);
const guard = createFreezeGuard(database);
const tracer = await tracerFromEnvironment(log);
const app = createGatewayApp({
  database,
  log,
  buffersReplies: true,
  audience: process.env.SLATEPLANE_AUDIENCE || undefined,
  allowedOrigins: parseOrigins(process.env.SLATEPLANE_ALLOWED_ORIGINS ?? ''),
  upstreams: () => upstreamsIn(upstreamsFile),
  tracer,
  longestCallMs: timeoutSeconds ? (Number(timeoutSeconds) - SPARE_SECONDS) * 1000 : undefined,
});

/** The function is frozen once it has answered, so its spans leave before that. */
export function handler(event: LambdaFunctionURLEvent): Promise<FunctionUrlResult> {
  return guard(() => answerEvent(app, event)).finally(tracer?.flush);
}
