import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, test } from 'vitest';
import { startServer } from '../../support/built-cli.ts';
import { openTerminal } from '../../support/documented.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { expectRestored, workAroundBackup } from '../../support/restore-story.ts';

const policy = `
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata: { name: jobs }
spec:
  fields: { summary: { type: string, mode: versioned }, remediation: { type: task } }
  roles: { agent: { identities: [apikey:agent], read: ["*"], write: [summary], claim: [remediation] } }
`;

test('the embedded database is restored as the manual says, and no version or lease comes back', async () => {
  const { cwd, type, follow, close } = openTerminal();
  writeFileSync(join(cwd, 'jobs.yaml'), policy);
  const serve = (...args: string[]) => startServer(['serve', ...args], { cwd });
  let server = await serve('--policy', 'jobs.yaml');
  onTestFinished(() => server.stop().then(close));
  const key = await type('slateplane key create agent');
  const agent = httpCaller(server.url, key);

  async function whileStopped(heading: string) {
    await server.stop();
    await follow('operating/operations.md', heading);
    server = await serve();
    Object.assign(agent, httpCaller(server.url, key));
  }

  const story = await workAroundBackup(agent, 'jobs', () => whileStopped('Back up the embedded database'));
  await whileStopped('Restore the embedded database');
  await expectRestored(agent, story);
});
