import { PLANNED } from '../support/classes.ts';
import type { Client } from '../support/client.ts';
import { callsOf, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const RECORDS = `${PLANNED}/records`;

/** Creates a record and claims its review. Gives the function that releases it, done, with `more`. */
async function startReview(client: Client, id: string) {
  const writes = [{ field: 'amount', value: 1 }];
  const { fields } = (await client.call('create', 'POST', RECORDS, { id, writes })).reply;
  const task = `${RECORDS}/${id}/tasks/review`;
  const { version } = (await client.call('claim review', 'POST', `${task}/claim`, {})).reply;
  const handOff = (more: object) =>
    client.call('hand off', 'POST', `${task}/release`, { version, done: true, ...more }, { refusals: ['CONFLICT'] });
  return { handOff, amount: fields.amount };
}

/** A hand-off is whole or absent: a review is done exactly if its note is written. */
export const handOffs: Workload = {
  clients: 1,
  start(newClient, index) {
    const client = newClient();
    let turn = 0;
    return {
      async step() {
        const id = `hand-off-${index}-${turn++}`;
        const { handOff } = await startReview(client, id);
        const read = () => client.get('read hand-off', `${RECORDS}/${id}`);
        const writes = [{ field: 'note', value: client.unique() }];
        await handOff({ writes, premises: [{ field: 'amount', version: 0 }] });
        await Promise.all([read(), handOff({ writes }), read()]);
        await read();
      },
    };
  },

  *check(journal) {
    for (const read of callsOf(journal, 'read hand-off')) {
      const { review, note } = read.reply.fields;
      if (review.done !== note.version > 0) yield `${nameOf(read)} saw half a hand-off`;
    }
  },
};

/** An atomic batch is whole or absent. Of each two, the last call of one is bound to be refused. */
export const atomicBatches: Workload = {
  clients: 1,
  start(newClient, index) {
    const client = newClient();
    let turn = 0;
    async function createThree(last: string) {
      const prefix = `batch-${index}-${turn++}-`;
      const calls = ['a', 'b', last].map((name) => ({ operation: 'create_record', id: prefix + name }));
      const list = () => client.get('list batch', `${RECORDS}?prefix=${prefix}`);
      const options = { refusals: ['ALREADY_EXISTS'] };
      await Promise.all([client.call('batch', 'POST', `${PLANNED}/batch`, { atomic: true, calls }, options), list()]);
      await list();
    }
    return { step: () => Promise.all([createThree('c'), createThree('a')]) };
  },

  *check(journal) {
    const batches = new Map(callsOf(journal, 'batch').map((call) => [call.body.calls[0].id, call]));
    for (const list of callsOf(journal, 'list batch')) {
      const batch = batches.get(`${list.path.split('prefix=')[1]}a`);
      const allowed = !isOk(batch) ? [0] : batch.end < list.start ? [3] : [0, 3];
      const { length } = list.reply.records;
      if (!allowed.includes(length)) yield `${nameOf(list)} saw ${length} records of a batch that got ${batch.outcome}`;
    }
  },
};

/** An approval never outlives its premise. Its value is the version of the amount that it approves. */
export const approvals: Workload = {
  clients: 1,
  start(newClient, index) {
    const client = newClient();
    let turn = 0;
    return {
      async step() {
        const id = `approval-${index}-${turn++}`;
        const { handOff, amount } = await startReview(client, id);
        const { version } = amount;
        const approve = () =>
          handOff({ writes: [{ field: 'approval', value: version }], premises: [{ field: 'amount', version }] });
        const raise = () =>
          client.call('raise', 'PATCH', `${RECORDS}/${id}`, { writes: [{ field: 'amount', value: 100 }] });
        const read = () => client.get('read approval', `${RECORDS}/${id}`);
        // In turn, and then racing.
        if (turn % 2 === 1) await approve();
        await Promise.all([turn % 2 === 0 && approve(), raise(), read()]);
        await read();
      },
    };
  },

  *check(journal) {
    for (const read of callsOf(journal, 'read approval')) {
      const { approval, amount } = read.reply.fields;
      if ((approval.value ?? amount.version) !== amount.version)
        yield `${nameOf(read)} saw an approval of an older amount`;
    }
  },
};
