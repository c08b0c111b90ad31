import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { createInstallation, refusedWith, TODAY } from './installation.ts';

const soft = { type: 'integer', mode: 'soft' };
const classWith = (name: string, approval: object) =>
  JSON.stringify({
    apiVersion: 'kslate.dev/v1alpha1',
    kind: 'SharedContext',
    metadata: { name },
    spec: {
      fields: { amount: soft, approval, pay: { type: 'task' } },
      roles: { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'] } },
    },
  });

const [first] = inject('releases');

test.skipIf(!first)('release 0.1.0 cannot change a class with a rule that it lacks', async () => {
  const release = first.build;
  const installation = await createInstallation(release, 'Postgres');
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-rules-'));
  onTestFinished(() => installation.remove().then(() => rmSync(folder, { recursive: true })));
  async function apply(approval: object) {
    writeFileSync(join(folder, 'classes.json'), `${classWith('refunds', approval)}\n${classWith('plain', soft)}`);
    await installation.command(TODAY, ['apply', folder]);
  }
  await installation.createKeys('agent');
  const gateway = await installation.serve(release);
  const [refunds, plain] = ['refunds', 'plain'].map((name) => gateway.as('agent').class(name));
  await apply(soft);
  await Promise.all([refunds.create('a', { amount: 1 }), plain.create('a')]);

  await apply({ ...soft, reliesOn: ['amount'] });
  const changes = [
    refunds.write('a', { approval: 1 }),
    refunds.create('b'),
    refunds.claim('a', 'pay'),
    refunds.claimNext('pay'),
  ];
  await Promise.all([...changes.map((change) => refusedWith(change, 'UNAVAILABLE')), plain.write('a', { amount: 2 })]);
  await eventually(() => expect(gateway.output.stderr).toContain('Upgrade the gateway'));
  expect((await refunds.get('a')).fields).toMatchObject({ approval: { version: 0 }, pay: { version: 0 } });

  await apply(soft);
  await refunds.write('a', { approval: 1 });
});
