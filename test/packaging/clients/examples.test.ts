import { join } from 'node:path';
import { describe, inject, test } from 'vitest';
import { loadClassFiles } from '../../../shared/classes/load-class-files.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { expectSameAfterImport } from '../../support/exports.ts';
import { startGateway } from '../../support/gateway.ts';
import { createDatabase, postgresBin } from '../../support/postgres.ts';
import { run } from '../../support/programs.ts';
import { pythonWith } from '../../support/python.ts';
import { runInProject } from './world.ts';

const LEASE_SECONDS = 6;
const TELEMETRY_OFF = { LANGSMITH_TRACING: 'false', LANGCHAIN_TRACING_V2: 'false', OPENAI_AGENTS_DISABLE_TRACING: '1' };

describe.concurrent('examples', () => {
  test('the support desk tells its story, and a dump keeps nothing of the erased customer', async (context) => {
    const { expect } = context;
    const database = await createDatabase(inject('postgresUrl'));
    context.onTestFinished(database.drop);
    const command = join(projectRoot, 'examples/support-desk/run');
    const story = await runInProject(command, [], { DATABASE_URL: database.url });

    expect(story).toMatch(/t-3 is like t-1: ".*cracked lid"/);
    expect(story.split('\n').filter((line) => /^(supervisor|payer).* for t-3/.test(line))).toEqual([
      'supervisor: refund 20 EUR for t-3? [Y/n] y',
      'payer: 60 EUR for t-3 has no approval, so it goes back to review',
      'supervisor: refund 60 EUR for t-3? [Y/n] y',
      'payer: paid 60 EUR for t-3',
    ]);
    expect(story).toContain("left: ['t-1']\na search for their street finds: []");

    const { stdout: dump } = await run(join(await postgresBin(), 'pg_dump'), [database.url], { maxBuffer: 2 ** 26 });
    expect(dump).toMatch(/okonkwo.*crushed|crushed.*okonkwo/s);
    // The stems too, which a search index would hold.
    expect(dump.match(/lindqvist|quaysid|wynd|07700900461|charged twice|three kettles/gi)).toBeNull();
    await expectSameAfterImport(database.url, 'supervisor');
  });

  for (const [recipe, script] of [
    ['langgraph', 'langgraph_script.py'],
    ['openai-agents', 'openai_agents_script.py'],
  ]) {
    test(`the ${recipe} recipe writes under its fence, after a turn that outlasts its lease`, async (context) => {
      const { expect } = context;
      const gateway = await startGateway(inject('postgresUrl'));
      context.onTestFinished(gateway.stop);
      await gateway.apply(...(await loadClassFiles([join(projectRoot, 'examples/recipes/tickets.yaml')])).classes);
      const [router, records] = [gateway.as('router'), '/v1/classes/tickets/records'];
      await router.post(records, { id: 't-1', writes: [{ field: 'subject', value: 'Charged twice' }] });

      const folder = join('examples/recipes', recipe);
      await runInProject(await pythonWith(join(projectRoot, folder, 'requirements.txt')), [script], {
        ...TELEMETRY_OFF,
        PYTHONPATH: `${join(inject('project'), 'site-packages')}:${join(projectRoot, folder)}`,
        SLATEPLANE_URL: gateway.url,
        SLATEPLANE_TOKEN: await gateway.key('router'),
        LEASE_SECONDS: String(LEASE_SECONDS),
      });

      const [claim, write, release] = (await router.get(`${records}/t-1/history`)).body.events.slice(2);
      expect([claim, write, release]).toMatchObject([
        { action: 'claim', lease_seconds: LEASE_SECONDS },
        { field: 'team', value: 'billing', premises: [{ field: 'route', version: claim.version }] },
        { action: 'release', done: true },
      ]);
      expect(Date.parse(write.at) - Date.parse(claim.at)).toBeGreaterThan(LEASE_SECONDS * 1000);
      await expectSameAfterImport(gateway.databaseUrl, 'router');
    });
  }
});
