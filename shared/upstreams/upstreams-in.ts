import type { Upstreams } from './upstream.ts';

/** None without a file. The code that reads one is large, and is loaded only then. */
export async function upstreamsIn(path: string | undefined): Promise<Upstreams> {
  return path ? (await import('./load-upstreams.ts')).loadUpstreams(path) : new Map();
}
