import type { Upstreams } from '../../../shared/upstreams/upstream.ts';
import type { GatewayOptions } from '../gateway.ts';

export interface UpstreamOptions {
  /** Asked at the first call to one. There are none without it. */
  upstreams?: () => Upstreams | Promise<Upstreams>;
  /** For a platform that ends a request by itself: a call is cut off after this long, so that it can be charged. */
  longestCallMs?: number;
}

export type RelayOptions = UpstreamOptions & Pick<GatewayOptions, 'database' | 'log' | 'stopping' | 'tracer'>;
