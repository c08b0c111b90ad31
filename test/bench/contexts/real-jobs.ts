import { randomBytes } from 'node:crypto';
import { connect } from '../../../shared/store/database.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { REAL_FIELDS } from '../peers/python.ts';
import { report, rounded, sideBySide } from '../support/figures.ts';
import { openConnection, rateOf } from '../support/load.ts';
import { startWithClient } from './clients.ts';
import { CLASS, startSite } from './site.ts';

export async function storedBytes() {
  const count = 10_000;
  const valuesOf = () => ({ input: { text: randomBytes(750).toString('base64') } });
  await using site = await startWithClient(projectRoot, REAL_FIELDS, valuesOf);
  const database = connect(site.databaseUrl, { timeoutSeconds: 0 });
  async function measure() {
    await database`vacuum`;
    const [row] = await database`
      select sum(pg_total_relation_size(oid))::float8 as all, pg_total_relation_size('slateplane.replies')::float8 as replies,
        (pg_current_wal_lsn() - '0/0')::float8 as log
      from pg_class where relnamespace = 'slateplane'::regnamespace and relkind = 'r'`;
    return row;
  }
  const before = await measure();
  await site.create(count);
  const job = ({ record }) => ({ summary: record.fields.input.value.text.slice(0, 100) });
  await site.jobs.work('work', job, { concurrency: 16, drain: true, fields: ['input'], into: 'result' });
  const after = await measure();
  await database.end();
  const each = (key: string) => (after[key] - before[key]) / count;
  report({
    measure: 'Stored for each finished real job, after a vacuum',
    value: each('all'),
    unit: 'bytes',
    target: { atMost: 3500 },
    detail: `${rounded(each('replies'))} of them are answers that are kept for a day`,
  });
  report({
    measure: 'Written to the log for each',
    value: each('log'),
    unit: 'bytes',
    detail: 'From its creation to its release',
  });
}

export async function mcpReads() {
  await using site = await startSite(10_000);
  const headers = {
    authorization: `Bearer ${site.key}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    'mcp-protocol-version': '2025-06-18',
  };
  async function overMcp({ send }) {
    const params = { name: 'get_record', arguments: { class: 'jobs', id: site.anyId() } };
    const reply = await send('POST', '/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params });
    if (!reply.includes('created_at')) throw new Error(reply);
  }
  const ratio = await sideBySide(
    rateOf({ open: () => openConnection(site.url, headers), clients: 16, step: overMcp, during: 1000 }),
    rateOf({
      open: site.open,
      clients: 16,
      step: ({ send }) => send('GET', `${CLASS}/records/${site.anyId()}`),
      during: 1000,
    }),
  );
  report({ measure: 'Reads over MCP, against the same over HTTP', target: { atLeast: 0.6 }, ...ratio('a second') });
}
