import { setTimeout as delay } from 'node:timers/promises';
import { LASTING } from '../support/classes.ts';
import type { Client } from '../support/client.ts';
import { callsOf, finalHistory, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const JOBS = ['job-a', 'job-b'];
const LOST = { refusals: ['LEASE_LOST'] };

interface Lease {
  record: string;
  version: number;
  expires_at: string;
}

async function claim(client: Client, id: string) {
  const record = `${LASTING}/${id}`;
  const [path, body] = client.dice.oneIn(3)
    ? ['/v1/classes/lasting/tasks/job/claim-next', { where: [{ field: 'kind', value: id }] }]
    : [`${record}/tasks/job/claim`, {}];
  // A retry gets LEASE_LOST if its lease has ended since.
  const call = await client.call('claim', 'POST', path, body, { refusals: ['HELD', 'LEASE_LOST'] });
  const lease: Lease | undefined = isOk(call) && call.reply ? { record, ...call.reply } : undefined;
  if (!lease) await delay(10);
  return { lease, version: call.reply?.version };
}

/** The entry says under which lease it was sent. `fencedBy` must guard it whether or not it names the fence. */
function work(client: Client, { record, version, expires_at }: Lease) {
  const writes = [{ field: 'work', value: { id: client.unique(), fence: version, expires_at } }];
  const premises = client.dice.oneIn(3) ? [] : [{ field: 'job', version }];
  return client.call('work', 'PATCH', record, { writes, premises }, LOST);
}

function release(client: Client, { record, version }: Lease) {
  return client.call('release', 'POST', `${record}/tasks/job/release`, { version }, LOST);
}

/** A holder that stalls past its lease, without the wait: it renews for a moment only. */
async function stall(client: Client, lease: Lease) {
  const body = { version: lease.version, lease_seconds: 0.02 };
  const renewal = await client.call('renew', 'POST', `${lease.record}/tasks/job/renew`, body, LOST);
  if (isOk(renewal)) lease.expires_at = renewal.reply.expires_at;
}

/** No two holders' fenced writes interleave, although each holder writes again after another has taken over. */
export const fences: Workload = {
  records: JOBS.map((id) => ({ id, writes: [{ field: 'kind', value: id }] })),
  clients: 4,
  hasRivalWorkers: true,
  start(newClient, index) {
    const id = JOBS[index % JOBS.length];
    let turn = 0;
    return {
      async step() {
        // New owners each time, or a late claim of an earlier step would make a write without a named fence rightful.
        const [holder, successor] = [newClient(`-holder-${turn}`), newClient(`-successor-${turn++}`)];
        let lease: Lease | undefined;
        while (!lease) ({ lease } = await claim(holder, id));
        await work(holder, lease);
        await (holder.dice.oneIn(2) ? release : stall)(holder, lease);
        await work(holder, lease);

        let next = await claim(successor, id);
        while (!(next.version > lease.version)) next = await claim(successor, id);
        if (next.lease) await work(successor, next.lease);
        await work(holder, lease);
        if (!next.lease) return;
        await work(successor, next.lease);
        await release(successor, next.lease);
      },
    };
  },

  *check(journal) {
    const leases = callsOf(journal, 'claim', 'renew').filter((call) => isOk(call) && call.reply);
    const ends = new Map(leases.map(({ reply }) => [reply.version, reply.expires_at]));
    // Such a renewal may have shortened the lease before its retry was refused.
    for (const call of callsOf(journal, 'renew')) if (!isOk(call) && call.lost > 0) ends.delete(call.body.version);
    const unseenClaims = new Map(leases.map((call) => [call.reply.version, call]));
    const acknowledged = callsOf(journal, 'work').filter(isOk);
    const unseenWork = new Map(acknowledged.map((call) => [call.body.writes[0].value.id, call]));

    for (const id of JOBS) {
      let held: { version: number; worker: string } | undefined;
      for (const event of finalHistory(journal, `${LASTING}/${id}`)) {
        const { action, version, value, at } = event;
        if (action === 'claim') {
          if (held && at < ends.get(held.version)) yield `claim ${version} was granted during lease ${held.version}`;
          unseenClaims.delete(version);
        }
        if (event.field === 'job') held = action === 'claim' ? event : undefined;
        if (event.field !== 'work') continue;
        if (!unseenWork.delete(value.id)) yield `${value.id} was refused or written twice, and is at ${version}`;
        if (!held) yield `${value.id} was written while the task was free`;
        else if (held.worker !== event.worker) yield `${value.id} interleaves with the writes of ${held.worker}`;
        else if (held.version === value.fence && at > value.expires_at) yield `${value.id} came after its lease's end`;
      }
    }
    for (const call of [...unseenClaims.values(), ...unseenWork.values()]) {
      yield `${nameOf(call)} was acknowledged, and is not in the history`;
    }
  },
};
