import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startServer } from '../../../support/built-cli.ts';
import { serveLambdaGateway } from '../../../support/lambda-gateway.ts';
import { startPgBouncer } from '../../../support/pgbouncer.ts';
import { createDatabase, findPostgres, newestPostgresBin, startPostgres } from '../../../support/postgres.ts';

/** Starts the built gateway in each of the ways that it is deployed. RECORDS_ON=NAME picks one. */
export default async function setup(project) {
  const server = await findPostgres();
  const stops: (() => unknown)[] = [server.stop];
  const own = <Part extends { stop(): unknown }>(part: Part) => {
    stops.push(() => part.stop());
    return part;
  };
  async function newDatabase() {
    const { url, drop } = await createDatabase(server.url);
    stops.push(drop);
    return url;
  }
  async function serve(env: Record<string, string>) {
    return own(await startServer(['serve', '--rate-limit=0', '--sweep-interval=0'], { env })).url;
  }

  const deployments = {
    async postgres() {
      const databaseUrl = await newDatabase();
      return { databaseUrl, url: await serve({ DATABASE_URL: databaseUrl }) };
    },
    async embedded() {
      const dataDir = mkdtempSync(join(tmpdir(), 'slateplane-records-'));
      stops.push(() => rmSync(dataDir, { recursive: true }));
      return { dataDir, url: await serve({ SLATEPLANE_DATA_DIR: dataDir }) };
    },
    async lambda() {
      const databaseUrl = await newDatabase();
      return { databaseUrl, url: own(await serveLambdaGateway(databaseUrl)).url };
    },
    /** In front of the newest Postgres, which so needs no round of its own. */
    async pgbouncer() {
      const bin = await newestPostgresBin();
      if (!bin && process.env.CI === 'true') throw new Error('The newest Postgres needs micromamba on PATH.');
      if (!bin) console.warn('Skipping the newest Postgres: micromamba is not on PATH.');
      const url = bin ? (await createDatabase(own(await startPostgres({ bin })).url)).url : await newDatabase();
      const pooler = await startPgBouncer(url);
      if (!pooler) return undefined;
      const databaseUrl = own(pooler).url;
      // LISTEN stays on, and hears nothing: polling must be enough.
      return { databaseUrl, url: await serve({ DATABASE_URL: databaseUrl, SLATEPLANE_DB_PREPARE: 'false' }) };
    },
  };

  async function stopAll() {
    for (const stop of stops.reverse()) await stop();
  }
  const started = [];
  try {
    for (const [name, start] of Object.entries(deployments)) {
      const deployment = (process.env.RECORDS_ON ?? name) === name && (await start());
      if (deployment) started.push({ name, ...deployment });
    }
  } catch (error) {
    await stopAll();
    throw error;
  }
  project.provide('deployments', started);
  return stopAll;
}
