import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, inject } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { loadClassFiles } from '../../../shared/classes/load-class-files.ts';
import { createKey, revokeKey } from '../../../shared/identity/api-keys.ts';
import { type CliOptions, spawnCli } from '../../support/built-cli.ts';
import { startGateway, type TestGateway } from '../../support/gateway.ts';

export const CLASS_FILE = join(import.meta.dirname, 'classes.yaml');
export const WORK_FILE = join(import.meta.dirname, 'work.yaml');
export const FINDING_FILE = join(import.meta.dirname, 'finding.yaml');
export const CLI = join(import.meta.dirname, '../../../dist/cli/main.js');

/** A gateway with the classes of a file, for one test file. Calls are made as `apikey:agent` unless told otherwise. */
export function useGateway(options = {}, classFile = CLASS_FILE) {
  let running: TestGateway;
  const fixture = {
    url: '',
    folder: '',
    keys: { agent: '', viewer: '', stranger: '' },
    client: (more = {}) => createClient({ url: fixture.url, token: fixture.keys.agent, ...more }),
    apply: (...specs) => running.apply(...specs),
    env: () => ({ SLATEPLANE_URL: fixture.url, SLATEPLANE_TOKEN: fixture.keys.agent }),
    startCli: (args: string[], { env, input }: CliOptions = {}) =>
      spawnCli(args, { input, env: { ...fixture.env(), ...env } }),
    cli: (args: string[], more?: CliOptions) => fixture.startCli(args, more).exited,
    file(name: string, content: string) {
      writeFileSync(join(fixture.folder, name), content);
      return join(fixture.folder, name);
    },
    async revocableKey() {
      const { id, key } = await createKey(running.database, 'agent');
      return { token: key, revoke: () => revokeKey(running.database, id) };
    },
  };
  beforeAll(async () => {
    fixture.folder = mkdtempSync(join(tmpdir(), 'slateplane-interfaces-'));
    running = await startGateway(inject('postgresUrl'), options);
    await running.apply(...(await loadClassFiles([classFile])).classes);
    fixture.url = running.url;
    for (const name of Object.keys(fixture.keys)) fixture.keys[name] = await running.key(name);
  });
  afterAll(async () => {
    rmSync(fixture.folder, { recursive: true });
    await running.stop();
  });
  return fixture;
}
