import type { Database } from '../database.ts';
import { selectJson } from '../select-json.ts';

export interface Delivery {
  /** The same for all tries. */
  key: string;
  /** Names the line that it waits in. */
  endpoint: string;
  upstream: string;
  path: string;
  class: { name: string; namespace: string };
  id: string;
  task: string;
  state: string;
  at: string;
  /** With this one. */
  attempts: number;
}

export interface Wanted {
  upstreams: string[];
  /** For each endpoint, with those that are under way. */
  most: number;
  under_way: Record<string, number>;
  hold_seconds: number;
}

export interface Backlog {
  class: string;
  upstream: string;
  path: string;
  pending: number;
  age_seconds: number;
}

export function takeDeliveries(database: Database, wanted: Wanted): Promise<Delivery[]> {
  return selectJson(database, 'slateplane.take_deliveries($1::text::jsonb)', JSON.stringify(wanted));
}

/** Without `retrySeconds`, it was accepted. */
export async function settleDelivery(database: Database, key: string, retrySeconds?: number): Promise<void> {
  const given = JSON.stringify({ key, retry_seconds: retrySeconds });
  await selectJson(database, 'slateplane.settle_delivery($1::text::jsonb)', given);
}

export async function readBacklogs(database: Database): Promise<Backlog[]> {
  const [row] = await database`select slateplane.delivery_backlogs() as backlogs`;
  return JSON.parse(row?.backlogs);
}
