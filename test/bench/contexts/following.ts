import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../../support/eventually.ts';
import { median, percentile, report, rounded, sideBySide } from '../support/figures.ts';
import { drive, rateOf } from '../support/load.ts';
import { CLASS, type Site, startSite, versionedWrite } from './site.ts';

type Gateway = Awaited<ReturnType<Site['addGateway']>>;

/** Follows the class by server-sent events. It counts events without parsing them, since it shares the gateway's cores. */
async function stream(gateway: Gateway, onEvent = () => {}) {
  const headers = { ...gateway.headers, accept: 'text/event-stream' };
  const request = get(`${gateway.url}${CLASS}/history?cursor=now`, { headers, agent: false });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`A stream got ${response.statusCode}.`);
  const follower = { events: 0, close: () => void request.destroy() };
  response.on('error', () => {});
  response.on('data', (chunk: Buffer) => {
    // The value of each write has one, and nothing else in a stream does.
    for (let at = chunk.indexOf(MARK); at >= 0; at = chunk.indexOf(MARK, at + 1)) {
      follower.events++;
      onEvent();
    }
  });
  return follower;
}
const MARK = '~'.charCodeAt(0);

/** Follows the class by long polls. */
async function poll(gateway: Gateway) {
  const connection = await gateway.open();
  const ask = async (query: string) =>
    JSON.parse(await connection.send('GET', `${CLASS}/history?${query}`)).next_cursor;
  let cursor = await ask('cursor=now');
  let isClosed = false;
  (async () => {
    // The first waits differ, so that the later ones do not all end together.
    for (let wait = 1 + Math.floor(Math.random() * 24); ; wait = 25)
      cursor = await ask(`cursor=${cursor}&wait=${wait}`);
  })().catch((error) => {
    if (!isClosed) throw error;
  });
  return {
    close() {
      isClosed = true;
      connection.close();
    },
  };
}

export async function feedLatency() {
  await using site = await startSite(100);
  await using other = await site.addGateway();
  let arrived = () => {};
  const follower = await stream(other, () => arrived());
  const writer = await site.open();
  const samples = [];
  for (let n = 0; n < 60; n++) {
    await delay(50 + Math.random() * 250);
    const arrival = new Promise<void>((resolve) => (arrived = resolve));
    const sent = performance.now();
    const writing = writer.send('PATCH', `${CLASS}/records/r${n}`, { writes: [{ field: 'log', value: '~' }] });
    await arrival;
    samples.push(performance.now() - sent);
    await writing;
  }
  follower.close();
  writer.close();
  report({
    measure: 'From a write to a follower of its class on another gateway, with LISTEN',
    value: median(samples),
    unit: 'ms',
    target: { atMost: 20 },
    detail: `median of 60; 90th percentile ${rounded(percentile(samples, 0.9))} ms`,
  });
}

/** Half of the followers stream, and half poll. The window is as long as a wait. */
async function idleCost(count: number) {
  await using site = await startSite(100);
  await using gateway = await site.addGateway();
  const followers = [];
  for (let n = 0; n < count; n++) followers.push(await (n % 2 ? stream(gateway) : poll(gateway)));
  const totals = async () =>
    (
      await site.database`
        select xact_commit::int as statements, (blks_hit + blks_read)::int as buffers
        from pg_stat_database where datname = current_database()`
    )[0];
  // An idle connection reports its counts after 10 s.
  await delay(12_000);
  const before = await totals();
  await delay(25_000);
  const after = await totals();
  for (const follower of followers) follower.close();
  return { statements: (after.statements - before.statements) / 25, buffers: (after.buffers - before.buffers) / 25 };
}

export async function feedIdle() {
  const [many, few] = await Promise.all([idleCost(1000), idleCost(10)]);
  for (const unit of ['statements', 'buffers']) {
    report({
      measure: `Postgres's ${unit} for 1,000 idle followers against 10`,
      value: many[unit] / few[unit],
      unit: 'times',
      target: { atMost: 2 },
      detail: `${rounded(many[unit])} against ${rounded(few[unit])} a second`,
    });
  }
}

export async function feedWrites() {
  await using site = await startSite(10_000);
  await using other = await site.addGateway();
  const load = { open: site.open, clients: 16, step: versionedWrite(site, 16, '~') };
  async function whileFollowed() {
    const followers = await Promise.all(Array.from({ length: 100 }, () => stream(other)));
    const { rate, latencies } = await drive(load);
    // A follower that fell behind would flatter the writers.
    const haveAll = () => {
      if (followers.some(({ events }) => events !== latencies.length)) throw new Error('A follower fell behind.');
    };
    await eventually(haveAll, { timeout: 1000, interval: 20 });
    for (const follower of followers) follower.close();
    return rate;
  }
  const ratio = await sideBySide(whileFollowed, rateOf(load));
  report({ measure: 'Writes with 100 followers against none', target: { atLeast: 0.7 }, ...ratio('a second') });
}
