import { PLANNED } from '../support/classes.ts';
import type { Client } from '../support/client.ts';
import { callsOf, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const taskOf = (id: string) => `${PLANNED}/records/${id}/tasks/build`;
const idIn = (path: string) => path.split('/').at(-4);

function create(client: Client, label: string, id: string, needs: string[]) {
  return client.call(label, 'POST', `${PLANNED}/records`, { id, writes: [{ field: 'needs', value: needs }] });
}

/**
 * No task is claimed before its dependencies are done, and none stays blocked after. Two dependencies finish at once,
 * while one dependant is being claimed and another created.
 */
export const dependencies: Workload = {
  clients: 1,
  start(newClient, index) {
    const client = newClient();
    const claimEagerly = (id: string) =>
      client.call('claim dependant', 'POST', `${taskOf(id)}/claim`, {}, { refusals: ['BLOCKED', 'HELD'] });
    async function finish(id: string) {
      const { reply } = await client.call('claim dependency', 'POST', `${taskOf(id)}/claim`, {});
      await client.call('finish dependency', 'POST', `${taskOf(id)}/release`, { version: reply.version, done: true });
    }
    let turn = 0;
    return {
      async step() {
        const [left, right, eager, early, late] = ['left', 'right', 'eager', 'early', 'late'].map(
          (name) => `${name}-${index}-${turn}`,
        );
        turn++;
        const needs = [left, right];
        await Promise.all([
          ...needs.map((id) => create(client, 'create dependency', id, [])),
          ...[eager, early].map((id) => create(client, 'create dependant', id, needs)),
        ]);
        await claimEagerly(eager);
        await Promise.all([...needs.map(finish), create(client, 'create dependant', late, needs), claimEagerly(eager)]);
      },
      async finish() {
        const drain = () => client.call('drain', 'POST', `${PLANNED}/tasks/build/claim-next`, { limit: 100 });
        while ((await drain()).reply.claims.length > 0);
      },
    };
  },

  *check(journal) {
    const doneAt = new Map(callsOf(journal, 'finish dependency').map(({ path, reply }) => [idIn(path), reply.version]));
    const claims = callsOf(journal, 'claim dependant');
    const claimedAt = new Map([
      ...callsOf(journal, 'drain').flatMap(({ reply }) => reply.claims.map(({ id, version }) => [id, version])),
      ...claims.filter(isOk).map(({ path, reply }) => [idIn(path), reply.version]),
    ]);
    const mayBeClaimed = new Set(claims.filter(({ lost }) => lost > 0).map(({ path }) => idIn(path)));
    for (const call of callsOf(journal, 'create dependant')) {
      const { id, writes } = call.body;
      const version = claimedAt.get(id);
      if (version === undefined && !mayBeClaimed.has(id)) yield `${id}, from ${nameOf(call)}, was never offered`;
      for (const need of writes[0].value) {
        if (version < doneAt.get(need)) yield `${id} was claimed at ${version}, before ${need} was done`;
      }
    }
  },
};
