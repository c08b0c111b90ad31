import type { DataDirOptions } from '../open-database.ts';

export interface ServerOptions extends DataDirOptions {
  host: string;
  port: number;
  metricsPort?: number;
  /** In seconds. */
  sweepInterval: number;
}

export interface ServeOptions extends ServerOptions {
  policy?: string[];
  rateLimit: number;
  audience: string;
  allowedOrigins?: string[];
  exampleKeys?: boolean;
}
