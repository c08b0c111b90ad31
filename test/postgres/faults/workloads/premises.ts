import { LASTING } from '../support/classes.ts';
import { callsOf, finalHistory, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const RECORD = `${LASTING}/rota`;
const SHIFTS = ['day', 'night'];

/**
 * Premises allow no write skew. One of two shifts must stay on call. Whoever sees both on takes both off at once, in two
 * calls that write different fields, each on the premise that the other shift is still on.
 */
export const premises: Workload = {
  records: [{ id: 'rota', writes: SHIFTS.map((field) => ({ field, value: true })) }],
  clients: 2,
  start(newClient) {
    const clients = SHIFTS.map((shift) => newClient(`-${shift}`));
    return {
      async step() {
        const { fields } = (await clients[0].get('read rota', `${RECORD}?fields=day,night`)).reply;
        const bothOn = SHIFTS.every((shift) => fields[shift].value);
        const changes = SHIFTS.map((field, index) => {
          if (fields[field].value && !bothOn) return undefined;
          const other = SHIFTS[1 - index];
          const body = {
            writes: [{ field, value: !bothOn, expected_version: fields[field].version }],
            premises: [{ field: other, version: fields[other].version }],
          };
          return clients[index].call('change shift', 'PATCH', RECORD, body, { refusals: ['CONFLICT'] });
        });
        await Promise.all(changes);
      },
    };
  },

  *check(journal) {
    for (const read of callsOf(journal, 'read rota')) {
      if (SHIFTS.every((shift) => !read.reply.fields[shift].value)) yield `${nameOf(read)} saw nobody on call`;
    }
    const acknowledged = callsOf(journal, 'change shift').filter(isOk);
    const unseen = new Map(acknowledged.map((call) => [call.reply.versions[call.body.writes[0].field], call]));
    const latest = new Map();
    for (const event of finalHistory(journal, RECORD).filter(({ action }) => action === 'write')) {
      const call = unseen.get(event.version);
      unseen.delete(event.version);
      if (!call && latest.has(event.field)) yield `no acknowledged call wrote version ${event.version}`;
      const premise = call?.body.premises[0];
      if (call && latest.get(premise.field)?.version !== premise.version) {
        yield `${nameOf(call)} was written though its premise on ${premise.field} had moved`;
      }
      latest.set(event.field, event);
      if (SHIFTS.every((shift) => latest.get(shift)?.value === false)) {
        yield `write skew: version ${event.version} left nobody on call`;
      }
    }
    for (const call of unseen.values()) yield `${nameOf(call)} was acknowledged, and is not in the history`;
  },
};
