import { createClient } from '../../../../clients/typescript/src/index.ts';
import { sweep } from '../../../../shared/store/upkeep/sweep.ts';
import { classOf } from '../../../support/gateway.ts';

const ROLES = {
  lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true },
  customer: { identities: ['apikey:customers/*'], records: { customer: '$name' }, read: ['*'] },
};
const SHARED = {
  customer: { type: 'string', mode: 'versioned', immutable: true },
  spent: { type: 'integer', mode: 'counter', max: 100 },
};
export const CLASSES = [
  classOf('orders', {
    fields: {
      ...SHARED,
      title: { type: 'string', mode: 'soft', search: true },
      rank: { type: 'number', mode: 'soft', index: true },
      needs: { type: 'array', mode: 'soft' },
      data: { type: 'object', mode: 'soft' },
      log: { type: 'append' },
      report: { type: 'file', mode: 'soft' },
      approval: { type: 'string', mode: 'soft' },
      build: {
        type: 'task',
        lease: '876000h',
        priorityBy: 'rank',
        dependsOn: 'needs',
        groupBy: 'customer',
        maxAttempts: 1,
      },
      ship: { type: 'task', after: ['build'], when: { approval: 'yes' } },
    },
    roles: ROLES,
    ttl: { after: '876000h', onExpire: 'archive' },
    notify: [{ upstream: 'chat', path: '/hook', task: 'ship', states: ['blocked'] }],
  }),
  classOf('parts', { fields: { ...SHARED, make: { type: 'task' } }, roles: ROLES }),
];

/** Stores something of each kind. */
export async function tellStory(gateway) {
  await gateway.apply(...CLASSES);
  const client = createClient({ url: gateway.url, token: await gateway.key('lead') });
  const [orders, parts] = [client.class('orders'), client.class('parts')];
  const acme = { customer: 'acme' };
  const finish = async (id: string, terms = {}) =>
    orders.release(id, 'build', (await orders.claim(id, 'build')).version, { done: true, ...terms });

  const odd = { z: [1e21, 0.1, null, 'line\r\nbreak \\u0000 \u2028'], a: { '': true } };
  await orders.create('odd "é😀"', { ...acme, title: 'a cracked lid', rank: 1.5, data: odd, log: 'first' });
  await orders.upload('odd "é😀"', 'report', Uint8Array.of(0, 255, 10));
  await orders.checkpoint('odd "é😀"', 'lead', { goal: 'ship it' });
  for (const id of ['done', 'failed', 'deleted', 'archived', 'held', 'parent', 'asking']) await orders.create(id, acme);
  await orders.create('other', { customer: 'globex', title: 'a private lid', rank: 2 });
  await orders.create('gone-other', { customer: 'globex' });
  await orders.create('next', { ...acme, needs: ['deleted', 'held'] });
  for (const id of ['done', 'deleted', 'gone-other']) await finish(id);
  await finish('failed', { done: false, failed: true, evidence: 'Error: no lid' });
  await finish('asking', { done: false, until: { premises: [{ field: 'approval', version: 0 }] } });
  for (const id of ['deleted', 'gone-other']) await orders.delete(id);
  await orders.upload('archived', 'report', 'kept');
  await gateway.database`update slateplane.records set expires_at = now() where id = 'archived'`;
  const held = await orders.claim('held', 'build');

  const { version } = await orders.claim('parent', 'build');
  await orders.saveStep('parent', 'build', version, 'plan', { parts: 2 });
  const children = ['left', 'right'].map((id) => ({ class: 'parts', id }));
  await orders.createChildren('parent', 'build', version, 'parts', children);
  await orders.release('parent', 'build', version, { until: { children: true } });
  const left = await parts.claim('left', 'make');
  await parts.release('left', 'make', left.version, { done: true, writes: [{ field: 'spent', add: 7 }] });
  await orders.pause('ship');
  await gateway.key('customers/acme');
  await gateway.database`insert into slateplane.issuers (name, url, audience) values ('login', 'https://login.example.com', 'slateplane')`;
  await sweep(gateway.database);
  return { held };
}
