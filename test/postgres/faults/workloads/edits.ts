import { LASTING } from '../support/classes.ts';
import { callsOf, editionDuring, isOk, nameOf } from '../support/journal.ts';
import { checkAppends } from './appends.ts';
import type { Workload } from './workload.ts';

const RECORD = `${LASTING}/edited`;

/** A class edit holds for every later call at every gateway, and a field that was removed comes back with its data. */
export const edits: Workload = {
  records: [{ id: 'edited' }],
  clients: 1,
  start(newClient) {
    const client = newClient();
    return {
      step() {
        const writes = [{ field: 'extra', value: client.unique() }];
        return client.call('append extra', 'PATCH', RECORD, { writes }, { refusals: ['UNKNOWN_FIELD'] });
      },
    };
  },

  *check(journal) {
    yield* checkAppends(journal, RECORD, 'extra');
    for (const call of callsOf(journal, 'append extra')) {
      const edition = editionDuring(journal, call);
      if (edition && isOk(call) !== (edition === 'wide'))
        yield `${nameOf(call)} was judged by rules no longer in force`;
    }
  },
};
