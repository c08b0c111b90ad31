import type { HonoRequest } from 'hono';
import type { Database } from '../../../shared/store/database.ts';
import type { Traffic } from '../callers/traffic.ts';
import type { CallOptions } from '../calls/call-context.ts';
import type { Gateway } from '../gateway.ts';
import type { RequestReport } from '../http/respond.ts';

/** What the two routes share. */
export interface FileServer {
  gateway: Gateway;
  database: Database;
  /** Apart from the gateway's own, so that slow files hold up only other files. */
  traffic: Traffic;
  /** The most that one request or reply carries. */
  mostBytes: number;
}

export interface FileCall {
  request: HonoRequest;
  report: RequestReport;
  identity: string;
  input: unknown;
  options: CallOptions;
}
