import type { Client } from '../support/client.ts';
import type { Journal } from '../support/journal.ts';

/** A way of using the gateway, and the promise that it puts to the test. */
export interface Workload {
  /** Created in the lasting class before the run, and read with their whole history after it. */
  records?: { id: string; writes?: { field: string; value: unknown }[] }[];
  clients: number;
  /** Each client has a worker name of its own. Otherwise they share one, and so their calls share batches. */
  hasRivalWorkers?: boolean;
  /** Makes one of the clients. Its `step` is repeated until the run ends, and `finish` runs when all have stopped. */
  start(
    newClient: (suffix?: string) => Client,
    index: number,
  ): { step(): Promise<unknown>; finish?(): Promise<unknown> };
  /** Each way in which the journal breaks the promise. */
  check(journal: Journal): Iterable<string>;
}
