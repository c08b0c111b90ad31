import { once, setMaxListeners } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { createKey } from '../../../shared/identity/api-keys.ts';
import { applyFileClasses } from '../../../shared/store/classes/apply-file-classes.ts';
import { spawnCli } from '../../support/built-cli.ts';
import { classOf } from '../../support/gateway.ts';
import { JOBS } from '../../support/seed-records.ts';
import { median, percentile, report, rounded } from '../support/figures.ts';
import { type Connection, openConnection } from '../support/load.ts';
import { peakMemoryOf } from '../support/spawn-server.ts';
import { CLASS, newNote, type Site, startSite } from './site.ts';

const WIDE = '/v1/classes/wide/records';
const MEASURE_MS = 4000;
/** For the calls that start before the gateway knows how large they are. */
const SETTLE_MS = 1000;

const times = <Item>(count: number, make: (index: number) => Item) => Array.from({ length: count }, (_, n) => make(n));
const fieldsOf = (prefix: string, count: number, spec: object) =>
  Object.fromEntries(times(count, (n) => [prefix + n, spec]));
const roles = { all: { identities: ['apikey:*'], read: ['*'], write: ['*'], claim: ['*'] } };
const text = { type: 'string', mode: 'soft' };
const CLASSES = [
  classOf('wide', { fields: { ...fieldsOf('log', 100, { type: 'append' }), ...fieldsOf('text', 200, text) }, roles }),
  classOf('queue', { fields: { work: { type: 'task' } }, roles }),
  ...times(200, (n) => classOf(`other${n}`, { fields: fieldsOf('text', 20, text), roles })),
];

const otherId = () => `r${2 + Math.floor(Math.random() * 19_000)}`;
const newEntry = () => ({ writes: [{ field: 'log', value: newNote() }] });

interface Stage {
  site: Site;
  url: string;
  key: string;
  /** Aborts when the measurement is over. */
  signal: AbortSignal;
}

/** Repeats a call on several connections until the stage ends. By default it retries a refusal ten times sooner than that asks. */
function repeat(
  { url, key, signal }: Stage,
  clients: number,
  call: (connection: Connection) => Promise<unknown>,
  pauseMs = 100,
) {
  const loops = times(clients, async () => {
    const connection = await openConnection(url, { authorization: `Bearer ${key}` });
    signal.addEventListener('abort', connection.close);
    while (!signal.aborted) {
      await call(connection).catch((error) => {
        // A call that is simply wrong would disturb nobody.
        if (/^HTTP\/1.1 (40\d|500)/.test(error.message)) throw error;
        return delay(pauseMs);
      });
    }
    connection.close();
  });
  return Promise.all(loops);
}

/** `prepare` writes through another gateway. `disturb` runs until the stage ends. */
const DISTURBANCES: Record<
  string,
  { prepare?(send: Connection['send'], site: Site): Promise<unknown>; disturb(stage: Stage): Promise<unknown> }
> = {
  '200 connections that write as fast as they are answered': {
    disturb: (stage) => repeat(stage, 200, ({ send }) => send('PATCH', `${CLASS}/records/${otherId()}`, newEntry())),
  },

  '30 connections that write in batches of 32': {
    disturb: (stage) =>
      repeat(stage, 30, ({ send }) =>
        send('POST', `${CLASS}/batch`, {
          calls: times(32, () => ({ operation: 'write', id: otherId(), ...newEntry() })),
        }),
      ),
  },

  '4 readers of a record with 5,000 entries of 2 kB': {
    async prepare(send) {
      await send('POST', WIDE, { id: 'entries' });
      const writes = times(100, (n) => ({ field: `log${n}`, value: 'x'.repeat(2000) }));
      for (let round = 0; round < 50; round++) await send('PATCH', `${WIDE}/entries`, { writes });
    },
    disturb: (stage) => repeat(stage, 4, ({ send }) => send('GET', `${WIDE}/entries`)),
  },

  '4 readers of a record with 200 values of 260 kB': {
    prepare: (send) => fill(send, 'values', 200),
    disturb: (stage) => repeat(stage, 4, ({ send }) => send('GET', `${WIDE}/values`)),
  },

  '20 workers whose filter finds nothing in a backlog of 20,000': {
    async prepare(send) {
      // Half of the records are of the kind that is asked for, and those are all done.
      for (let first = 0; first < 20_000; first += 200) {
        const ids = times(200, (n) => `r${first + n}`).filter((id) => id !== 'r0' && Math.random() < 0.5);
        const batch = async (operation: string, more: (index: number) => object) => {
          const calls = ids.map((id, index) => ({ operation, id, ...more(index) }));
          const results = [];
          for (let at = 0; at < calls.length; at += 100) {
            results.push(
              ...JSON.parse(await send('POST', `${CLASS}/batch`, { calls: calls.slice(at, at + 100) })).results,
            );
          }
          if (results.some(({ error }) => error)) throw new Error(JSON.stringify(results.find(({ error }) => error)));
          return results;
        };
        const claims = await batch('claim', () => ({ field: 'work' }));
        const writes = [{ field: 'note', value: 'wanted' }];
        await batch('release', (index) => ({ field: 'work', version: claims[index].ok.version, done: true, writes }));
      }
    },
    disturb: (stage) =>
      repeat(stage, 20, ({ send }) =>
        send('POST', `${CLASS}/tasks/work/claim-next`, { where: [{ field: 'note', value: 'wanted' }], wait: 1 }),
      ),
  },

  '20 workers beside a locked record whose lease has lapsed': {
    async prepare(send) {
      for (let n = 0; n < 60; n++) await send('POST', '/v1/classes/queue/records', { id: `q${n}` });
      await send('POST', '/v1/classes/queue/records/q0/tasks/work/claim', { lease_seconds: 0.001 });
    },
    disturb: (stage) =>
      stage.site.database.begin(async (sql) => {
        await sql`select from slateplane.records where id = 'q0' for update`;
        await repeat(stage, 20, ({ send }) =>
          send('POST', '/v1/classes/queue/tasks/work/claim-next', { lease_seconds: 1, wait: 1 }),
        );
      }),
  },

  'The redaction of 100,000 entries of the record that it writes to': {
    prepare: (_send, { database }) => database`
      select count(slateplane.add_event(key, 'append:log', '{"action":"write","by":"x","value":"a secret"}', now()))
      from slateplane.records, generate_series(1, 100000) where id = 'r0'`,
    async disturb({ site, signal }) {
      const { child, exited } = spawnCli(['admin', 'redact', 'a secret', '--class=jobs', '--id=r0'], {
        env: { DATABASE_URL: site.databaseUrl },
      });
      signal.addEventListener('abort', () => child.kill());
      const { stderr } = await exited;
      if (!signal.aborted) throw new Error(`The redaction ended before the measurement. ${stderr}`);
    },
  },

  '1,620 keys that call whoami in turn, with 200 classes': {
    prepare: (_send, { database }) => database`
      insert into slateplane.api_keys (id, name, hash)
      select n::text, 'k' || n, rtrim(translate(encode(sha256(convert_to('key-' || n, 'UTF8')), 'base64'), '+/', '-_'), '=')
      from generate_series(0, 1619) n`,
    async disturb({ url, signal }) {
      for (let n = 0; n < 1620 || !signal.aborted; n++) {
        const connection = await openConnection(url, { authorization: `Bearer key-${n % 1620}` });
        await connection.send('GET', '/v1/whoami').finally(connection.close);
      }
    },
  },

  '2,000 equal waits': {
    disturb: (stage) =>
      repeat(stage, 2000, ({ send }) => send('GET', `${CLASS}/records/r1/history?field=log&wait=25`), 1000),
  },

  '100 sockets that ask for 4.5 MB and read nothing': {
    prepare: (send) => fill(send, 'large', 17),
    async disturb({ url, key, signal }) {
      const sockets = times(100, () => connect(Number(new URL(url).port), '127.0.0.1').pause());
      for (const socket of sockets) {
        socket.write(`GET ${WIDE}/large HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer ${key}\r\n\r\n`);
      }
      await once(signal, 'abort');
      for (const socket of sockets) socket.destroy();
    },
  },
};

async function fill(send: Connection['send'], id: string, values: number) {
  await send('POST', WIDE, { id });
  for (let n = 0; n < values; n++) {
    await send('PATCH', `${WIDE}/${id}`, { writes: [{ field: `text${n}`, value: 'x'.repeat(260_000) }] });
  }
}

/** A quiet caller: a read and a write of one record, every 10 ms. Gives the milliseconds of each pair. */
export async function quietLatencies({ send }: Connection, milliseconds: number) {
  const latencies: number[] = [];
  for (const end = performance.now() + milliseconds; performance.now() < end; await delay(10)) {
    const before = performance.now();
    const { fields } = JSON.parse(await send('GET', `${CLASS}/records/r0?fields=note`));
    const writes = [{ field: 'note', value: newNote(), expected_version: fields.note.version }];
    await send('PATCH', `${CLASS}/records/r0`, { writes });
    latencies.push(performance.now() - before);
  }
  return latencies;
}

/** Each disturbance gets a new gateway, on default settings. NEIGHBOUR=PATTERN picks some by their name. */
export async function neighbour() {
  await using site = await startSite(20_000);
  const jobsForAll = { ...JOBS, roles: JOBS.roles.map((role) => ({ ...role, identities: ['apikey:*'] })) };
  await applyFileClasses(site.database, [jobsForAll, ...CLASSES]);
  const { key } = await createKey(site.database, 'noisy');

  for (const [name, { prepare, disturb }] of Object.entries(DISTURBANCES)) {
    if (!new RegExp(process.env.NEIGHBOUR ?? '').test(name)) continue;
    const preparer = await site.open();
    await prepare?.(preparer.send, site);
    preparer.close();
    await site.database`analyze`;
    await using gateway = await site.addGateway();
    const quiet = await gateway.open();
    await quietLatencies(quiet, SETTLE_MS);
    const alone = median(await quietLatencies(quiet, MEASURE_MS / 2));

    const end = new AbortController();
    setMaxListeners(0, end.signal);
    const measuring = delay(SETTLE_MS).then(() => quietLatencies(quiet, MEASURE_MS));
    const disturbing = disturb({ site, url: gateway.url, key, signal: end.signal });
    const [beside] = await Promise.all([measuring.finally(() => end.abort()), disturbing]);
    quiet.close();

    const detail = `${rounded(median(beside))} against ${rounded(alone)} ms; slowest ${rounded(percentile(beside, 1))} ms`;
    report({
      measure: `${name}: a neighbour's latency`,
      value: median(beside) / alone,
      unit: 'times',
      target: { atMost: 3 },
      detail,
    });
    report({
      measure: "  The gateway's memory",
      value: peakMemoryOf(gateway.pid),
      unit: 'MiB',
      target: { atMost: 512 },
      detail: 'At its peak',
    });
  }
}
