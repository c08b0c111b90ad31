import { LASTING } from '../support/classes.ts';
import { backInTime, type Call, callsOf, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

/** What a call learned of the field. A conflict is a read. */
function seenBy(call: Call): { version: number; value?: string } {
  if (call.method === 'GET') return call.reply.fields.register;
  return isOk(call) ? { version: call.reply.versions.register, value: call.body.writes[0].value } : call.reply.stale[0];
}

/**
 * A versioned field is linearizable. Each write names the one it replaces, so there is only one order to try, and no
 * search: the writes must form one chain, and no call may see less of it than a call that had already ended.
 */
function* checkRegister(calls: Call[]) {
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
}

/** In each step, a client swaps the value of every record at once. */
function swapping(ids: string[], clients: number, readsOneIn: number): Workload {
  const records = ids.map((id) => `${LASTING}/${id}`);
  return {
    records: ids.map((id) => ({ id })),
    clients,
    start(newClient) {
      const client = newClient();
      const versions = new Map<string, number>();
      async function swap(record: string) {
        const writes = [{ field: 'register', value: client.unique(), expected_version: versions.get(record) ?? 0 }];
        let last = await client.call('swap', 'PATCH', record, { writes }, { refusals: ['CONFLICT'] });
        if (client.dice.oneIn(readsOneIn)) last = await client.get('read register', `${record}?fields=register`);
        versions.set(record, seenBy(last).version);
      }
      return { step: () => Promise.all(records.map(swap)) };
    },
    *check(journal) {
      const calls = callsOf(journal, 'swap', 'read register', 'final read');
      for (const record of records) yield* checkRegister(calls.filter(({ path }) => path.split('?')[0] === record));
    },
  };
}

export const registers = swapping(['register'], 4, 2);

/** These writes reach Postgres many at a time, and so share a statement. */
export const manyRegisters = swapping(
  Array.from({ length: 48 }, (_, index) => `register-${index}`),
  2,
  24,
);
