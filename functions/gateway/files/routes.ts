import type { Hono } from 'hono';
import { LIMITS } from '../../../shared/records/limits.ts';
import type { Database } from '../../../shared/store/database.ts';
import { createTraffic } from '../callers/traffic.ts';
import { checkInput } from '../calls/check-input.ts';
import type { Gateway } from '../gateway.ts';
import { bearerToken, requestDecoder } from '../http/decode-request.ts';
import type { Handler, Responder } from '../http/respond.ts';
import { callOptionsOf, honoPathOf, signIn } from '../http/serve-operation.ts';
import { downloadFile, uploadFile } from '../operations/files.ts';
import type { AnyOperation } from '../operations/operation.ts';
import { serveDownload } from './download.ts';
import type { FileCall, FileServer } from './server.ts';
import { serveUpload } from './upload.ts';

export function addFileRoutes(
  app: Hono,
  gateway: Gateway,
  respond: Responder,
  { database, buffersReplies }: { database: Database; buffersReplies?: boolean },
): void {
  const mostBytes = buffersReplies ? LIMITS.bufferedFileBytes : LIMITS.fileBytes;
  const server: FileServer = { gateway, database, traffic: createTraffic(), mostBytes };

  function add(operation: AnyOperation, serve: (server: FileServer, call: FileCall) => Promise<Response>): void {
    const decode = requestDecoder(operation);
    const handler: Handler = async (request, report) => {
      const token = bearerToken(request);
      const { identity } = await signIn(gateway, token, report);
      const input = await decode(request);
      checkInput(operation, input);
      return serve(server, { request, report, identity, input, options: callOptionsOf(request, token) });
    };
    app.on(operation.method, honoPathOf(operation), respond(operation.name, handler));
  }

  add(uploadFile, serveUpload);
  add(downloadFile, serveDownload);
}
