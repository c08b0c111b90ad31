import { isDeepStrictEqual } from 'node:util';
import { LASTING } from '../support/classes.ts';
import { callsOf, finalHistory } from '../support/journal.ts';
import type { Workload } from './workload.ts';

/** Records of other workloads. */
const FOLLOWED = ['ledger', 'register', 'job-a'].map((id) => `${LASTING}/${id}`);

/** A follower of history gets every event once, in order, whichever gateways answer it. */
export const followers: Workload = {
  clients: FOLLOWED.length,
  start(newClient, index) {
    const client = newClient();
    let cursor = '0';
    async function follow(query: string) {
      const { reply } = await client.get('follow', `${FOLLOWED[index]}/history?cursor=${cursor}&${query}`);
      cursor = reply.next_cursor;
      return reply.events.length;
    }
    return {
      // Mostly whole pages: it is at the very end of the history that a late commit could be passed over.
      step: () => follow(`wait=0.5&limit=${client.dice.pick([1, 3, 500, 500])}`),
      async finish() {
        while ((await follow('limit=500')) > 0);
      },
    };
  },

  *check(journal) {
    for (const record of FOLLOWED) {
      const pages = callsOf(journal, 'follow').filter(({ path }) => path.startsWith(`${record}/`));
      const [seen, all] = [pages.flatMap(({ reply }) => reply.events), finalHistory(journal, record)];
      const at = (seen.length > all.length ? seen : all).findIndex((_, at) => !isDeepStrictEqual(seen[at], all[at]));
      if (at >= 0) yield `the follower of ${record} got ${seen[at]?.version} where the history has ${all[at]?.version}`;
    }
  },
};
