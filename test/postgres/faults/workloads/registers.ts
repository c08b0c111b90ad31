import { LASTING } from '../support/classes.ts';
import { backInTime, type Call, callsOf, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const RECORD = `${LASTING}/register`;

/** What a call learned of the field. A conflict is a read. */
function seenBy(call: Call): { version: number; value?: string } {
  if (call.method === 'GET') return call.reply.fields.register;
  return isOk(call) ? { version: call.reply.versions.register, value: call.body.writes[0].value } : call.reply.stale[0];
}

/**
 * A versioned field is linearizable. Each write names the one it replaces, so there is only one order to try, and no
 * search: the writes must form one chain, and no call may see less of it than a call that had already ended.
 */
export const registers: Workload = {
  records: [{ id: 'register' }],
  clients: 4,
  start(newClient) {
    const client = newClient();
    let version = 0;
    return {
      async step() {
        const writes = [{ field: 'register', value: client.unique(), expected_version: version }];
        const swap = await client.call('swap', 'PATCH', RECORD, { writes }, { refusals: ['CONFLICT'] });
        const last = client.dice.oneIn(2) ? await client.get('read register', `${RECORD}?fields=register`) : swap;
        version = seenBy(last).version;
      },
    };
  },

  *check(journal) {
    const calls = callsOf(journal, 'swap', 'read register', 'final read').filter(({ path }) => path.startsWith(RECORD));
    const isWrite = (call: Call) => call.label === 'swap' && isOk(call);
    const values = new Map<number, string | undefined>([[0, undefined]]);
    let previous = 0;
    for (const write of calls.filter(isWrite).sort((a, b) => seenBy(a).version - seenBy(b).version)) {
      const [{ version, value }, expected] = [seenBy(write), write.body.writes[0].expected_version];
      if (expected !== previous || version === previous) {
        yield `${nameOf(write)} expected version ${expected}, but replaced ${previous} with ${version}`;
      }
      values.set(version, value);
      previous = version;
    }
    for (const call of calls) {
      const { version, value } = seenBy(call);
      if (!values.has(version) || values.get(version) !== value) {
        yield `${nameOf(call)} saw ${value} at version ${version}, which no acknowledged call wrote`;
      }
      if (call.outcome === 'CONFLICT' && version === call.body.writes[0].expected_version) {
        yield `${nameOf(call)} was refused at the version that it expected`;
      }
    }
    // A write comes before the reads of it.
    const ranked = calls.map((call) => ({ call, rank: seenBy(call).version - (isWrite(call) ? 0.5 : 0) }));
    for (const [earlier, later] of backInTime(ranked)) yield `${nameOf(later)} went back behind ${nameOf(earlier)}`;
  },
};
