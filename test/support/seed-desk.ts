// A research desk on a bad day, at any size: for the console's tests and its benchmark.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient } from '../../clients/typescript/src/index.ts';
import type { Database } from '../../shared/store/database.ts';
import { loadUpstreams } from '../../shared/upstreams/load-upstreams.ts';
import { classOf, startGateway } from './gateway.ts';
import { startRecorder } from './stand-ins/model-vendor.ts';

const customer = { type: 'string', mode: 'versioned', immutable: true };
const all = { read: ['*'], write: ['*'], manage: ['*'] };
const roles = {
  lead: { identities: ['apikey:lead'], ...all },
  agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'] },
  customer: { identities: ['apikey:customers/*'], records: { customer: '$name' }, ...all },
};
const source = { type: 'object', properties: { url: { type: 'string' }, weight: { type: 'integer', minimum: 1 } } };

const CLASSES = {
  requests: {
    fields: {
      title: { type: 'string', mode: 'soft' },
      customer,
      price: { type: 'integer', mode: 'versioned' },
      approval: { type: 'string', mode: 'versioned', enum: ['approved', 'denied'], reliesOn: ['price'] },
      due: { type: 'time', mode: 'versioned' },
      plan: {
        type: 'object',
        mode: 'versioned',
        schema: { properties: { sources: { type: 'array', items: source } } },
      },
      notes: { type: 'append', schema: source },
      report: { type: 'file', mode: 'versioned' },
      budget: { type: 'integer', mode: 'versioned' },
      spent: { type: 'integer', mode: 'counter', max: 200_000, maxBy: 'budget' },
      research: {
        type: 'task',
        lease: '1h',
        maxAttempts: 1,
        deadlineBy: 'due',
        groupBy: 'customer',
        limits: { concurrency: 10, rate: '60/1h' },
        groupLimits: { concurrency: 2 },
        upstreams: { model: { counter: 'spent' } },
      },
    },
    schedules: { digest: { cron: '0 7 * * *', timeZone: 'Europe/Berlin' } },
    roles,
  },
  questions: {
    fields: { customer, spent: { type: 'integer', mode: 'counter' }, answer: { type: 'task', maxAttempts: 1 } },
    roles,
  },
  mail: { fields: { customer, send: { type: 'task' }, index: { type: 'task' } }, roles },
};

export const REAL_SIZE = { records: 100_000, failed: 2000, ready: 5000, children: 1000 };
export const OVERLOADED = 'APIStatusError: 529 overloaded (request #)';
const traceback = (cause: string) => `Traceback (most recent call last):\n  File "agent.py", line 7\n${cause}`;

/**
 * Copies a record's rows `count` times, as ID-1 and so on. Through the gateway, 100,000 jobs would take minutes.
 * Its fields must have no index, and its tasks no lease.
 */
async function copyRecord(database: Database, id: string, count: number) {
  await database`
    with model as (select * from slateplane.records where id = ${id}),
    past as materialized (
      select event.*, row_number() over (order by version) as place
      from slateplane.events event where record_key = (select key from model)),
    drawn as materialized (
      select setval('slateplane.versions', nextval('slateplane.versions') + size * (${count}::int + 1))
        - size * (${count}::int + 1) as first, size
      from (select count(*) from past) _ (size)),
    added as (
      insert into slateplane.records (class_key, id, archives, created_at)
      select class_key, id || '-' || n, archives, created_at from model, generate_series(1, ${count}::int) n
      returning key, id),
    copies as materialized (select key, id, first + size * (row_number() over (order by key) - 1) as base from added, drawn),
    events as (
      insert into slateplane.events (record_key, version, at, slot, body, class_key)
      select key, base + place, at, slot, body, class_key from copies, past),
    slots as (
      insert into slateplane.slots (record_key, version, at, class_key, slot, id, digest, body)
      select key, base + place, own.at, own.class_key, own.slot, copies.id, digest, own.body
      from copies, past join slateplane.slots own using (record_key, version))
    insert into slateplane.tasks (
      record_key, class_key, field, version, error_version, done, stopped, attempts, failures, group_key, ready_at)
    select key, class_key, field, coalesce(base + (select place from past where version = task.version), 0),
      base + (select place from past where version = task.error_version), done, stopped, attempts, failures, group_key, ready_at
    from copies, slateplane.tasks task where record_key = (select key from model)`;
}

/** A stand-in for a model, each of whose replies costs 1,200. */
async function startModel() {
  const model = await startRecorder((_, response) => response.end('{"tokens":1200}'));
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-desk-'));
  const usage = { pointers: ['/tokens'], reserve: 2000 };
  const file = join(folder, 'upstreams.json');
  writeFileSync(file, JSON.stringify({ model: { url: model.url, classes: ['default/*'], allow: ['POST /*'], usage } }));
  const upstreams = await loadUpstreams(file);
  rmSync(folder, { recursive: true });
  return { upstreams, stop: model.stop };
}

/**
 * `size.records` requests, of which `size.failed` failed before all the others ran, and the job "tides" with
 * `size.children` children. Seven requests are approved and five wait for it, and one has spent its budget.
 * In the class `mail`, one queue is paused and nobody works on the other.
 */
export async function startDesk(postgresUrl: string, size = REAL_SIZE) {
  const model = await startModel();
  const gateway = await startGateway(postgresUrl, { upstreams: () => model.upstreams });
  const { database } = gateway;
  await gateway.apply(...Object.entries(CLASSES).map(([name, spec]) => classOf(name, spec)));
  // The database is gone before a vacuum of all these rows would pay.
  for (const table of ['records', 'tasks', 'events']) {
    await database`alter table ${database(`slateplane.${table}`)} set (autovacuum_enabled = false)`;
  }
  const as = (name: string, className: string, worker = '') =>
    createClient({ url: gateway.url, token: () => gateway.key(name), worker }).class(className);
  const [requests, questions] = [as('agent', 'requests', 'runner-1'), as('agent', 'questions', 'runner-2')];

  /** `count` records that are alike. Each has been claimed and released so, if `release` is given. */
  async function fill(id: string, count: number, values: object, release?: object) {
    await requests.create(id, values);
    if (release) await requests.release(id, 'research', (await requests.claim(id, 'research')).version, release);
    await copyRecord(database, id, count - 1);
  }
  const failure = (cause: string) => ({ failed: true, evidence: traceback(cause) });
  const rare = Math.ceil(size.failed * 0.03);
  const overloaded = failure('APIStatusError: 529 overloaded (request 4711)');
  await fill('market', size.failed - 2 * rare, { title: 'Size up a market', customer: 'globex' }, overloaded);
  await fill('patent', rare, { title: 'Search the patents', customer: 'acme' }, failure('TimeoutError'));
  await fill(
    'survey',
    rare - 1,
    { title: 'Read a survey', customer: 'initech' },
    failure('TimeoutError: no reply in 30 s'),
  );
  await fill('lookup', size.records - size.failed - size.ready - 15, {}, { done: true });
  await fill('review', size.ready, { title: 'Review a supplier', customer: 'globex' });

  for (let index = 1; index <= 12; index++) {
    const id = `quote-${index}`;
    await requests.create(id, {
      title: `Quote for lot ${index}`,
      customer: index % 2 ? 'initech' : 'acme',
      price: index * 40,
    });
    if (index <= 7) await requests.update(id, () => ({ approval: 'approved' }), { premises: ['price'] });
  }
  for (const id of ['ports', 'wind']) {
    await requests.create(id, { title: `A study of ${id}`, customer: 'globex' });
    await requests.claim(id, 'research');
  }
  await requests.create('solar', { title: 'Compare solar panels', customer: 'initech', budget: 5000 });
  await requests.release('solar', 'research', (await requests.claim('solar', 'research')).version, {
    ...failure('BudgetError: spent has reached its maximum'),
    writes: [{ field: 'spent', add: 5000 }],
  });

  await requests.create('tides', { title: 'Where tidal power pays', customer: 'acme', budget: 50_000 });
  const { version, token } = await requests.claim('tides', 'research', { token: true });
  for (const step of ['outline', 'split']) {
    const headers = { authorization: `Bearer ${token}` };
    await (await fetch(`${gateway.url}/v1/upstreams/model/v1/messages`, { method: 'POST', headers })).text();
    await requests.saveStep('tides', 'research', version, step, { topic: 'tidal power' });
  }
  const ids = Array.from({ length: size.children }, (_, index) => `coast-${index + 1}`);
  await requests.createChildren(
    'tides',
    'research',
    version,
    'ask',
    ids.map((id) => ({ class: 'questions', id })),
  );
  await requests.release('tides', 'research', version, { until: { children: true, seconds: 72 * 3600 } });
  const claimed = (id: string) => questions.claim(id, 'answer').then((lease) => lease.version);
  for (const id of ids.slice(2, 6)) await questions.release(id, 'answer', await claimed(id), { done: true });
  await questions.release(ids.at(-1), 'answer', await claimed(ids.at(-1)), failure('LookupError: no source was found'));
  const middle = await claimed('coast-2');
  await questions.createChildren('coast-2', 'answer', middle, 'ask', [{ class: 'questions', id: 'bay-1' }]);
  await questions.release('coast-2', 'answer', middle, { until: { children: true } });

  await as('agent', 'mail').create('newsletter', { customer: 'globex' });
  await as('lead', 'mail').pause('send');
  await database`update slateplane.tasks set ready_at = now() - interval '40 minutes' where field = 'index'`;
  // As the sweep would have done.
  await database`select slateplane.sweep_queues()`;
  return { gateway, as, stop: () => gateway.stop().then(model.stop) };
}

export type Desk = Awaited<ReturnType<typeof startDesk>>;
