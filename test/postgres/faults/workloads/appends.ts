import { isDeepStrictEqual } from 'node:util';
import { LASTING } from '../support/classes.ts';
import { backInTime, callsOf, finalHistory, isOk, type Journal, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

/** Each acknowledged append to a field is there exactly once, a lost one at most once, and no other at all. */
export function* checkAppends(journal: Journal, record: string, field: string) {
  const calls = journal.calls.filter(({ path }) => path === record || path.startsWith(`${record}?`));
  const writes = calls.filter(({ method }) => method === 'PATCH');
  const entries = finalHistory(journal, record)
    .filter((event) => event.field === field)
    .map(({ version, value }) => ({ version, value }));
  const versions = new Map();
  const senders = new Map(writes.map((call) => [call.body.writes[0].value, call]));
  for (const { version, value } of entries) {
    const sender = senders.get(value);
    if (versions.has(value)) yield `${value} is in ${field} twice`;
    if (!sender || (!isOk(sender) && sender.lost === 0)) yield `${value} is in ${field}, though refused or never sent`;
    versions.set(value, version);
  }

  const ranked = writes.filter(isOk).map((call) => ({ call, rank: call.reply.versions[field] - 0.5 }));
  for (const { call } of ranked) {
    if (versions.get(call.body.writes[0].value) !== call.reply.versions[field]) {
      yield `${nameOf(call)} was acknowledged, and is not in ${field} at its version`;
    }
  }
  for (const call of calls.filter(({ method }) => method === 'GET')) {
    const state = call.reply.fields[field];
    const seen = state.entries.map(({ version, value }) => ({ version, value }));
    if (!isDeepStrictEqual(seen, entries.slice(Math.max(0, state.count - 50), state.count))) {
      yield `${nameOf(call)} saw other entries in ${field}, or another order, than the history has`;
    }
    ranked.push({ call, rank: state.version });
  }
  for (const [earlier, later] of backInTime(ranked)) yield `${nameOf(later)} went back behind ${nameOf(earlier)}`;
}

/** Each call appends its value to two fields, so half of a call would show. */
function appending(id: string, clients: number, once: boolean): Workload {
  const record = `${LASTING}/${id}`;
  const fields = ['entries', 'copies'];
  return {
    records: [{ id }],
    clients,
    start(newClient) {
      const client = newClient();
      return {
        async step() {
          const value = client.unique();
          await client.call('append', 'PATCH', record, { writes: fields.map((field) => ({ field, value })) }, { once });
          if (client.dice.oneIn(8)) await client.get('read entries', `${record}?fields=${fields}`);
        },
      };
    },
    *check(journal) {
      for (const field of fields) yield* checkAppends(journal, record, field);
      for (const read of callsOf(journal, 'read entries', 'final read').filter(({ path }) => path.startsWith(record))) {
        const [entries, copies] = fields.map((field) => read.reply.fields[field].entries.map(({ value }) => value));
        if (!isDeepStrictEqual(entries, copies)) yield `${nameOf(read)} saw half of a call`;
      }
    },
  };
}

export const appends = appending('ledger', 4, false);

/** Without a key, and never repeated by the client: so nothing else may repeat them either. */
export const unkeyed = appending('unkeyed', 1, true);
