import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listen } from '../../cli/servers/listen.ts';
import { createGatewayApp, type GatewayAppOptions } from '../../functions/gateway/http/app.ts';
import { loadClassFiles } from '../../shared/classes/load-class-files.ts';
import { validateClass } from '../../shared/classes/validate-class.ts';
import { createKey } from '../../shared/identity/api-keys.ts';
import { createLogger } from '../../shared/log.ts';
import { applyFileClasses } from '../../shared/store/classes/apply-file-classes.ts';
import { connect } from '../../shared/store/database.ts';
import { openEmbedded } from '../../shared/store/embedded/open-embedded.ts';
import { migrate } from '../../shared/store/migrate.ts';
import { httpCaller } from './http-caller.ts';
import { createDatabase } from './postgres.ts';

export const EXAMPLE_CLASS_FILE = join(import.meta.dirname, '../../infra/examples/contexts.yaml');

/** A valid class from the `spec` of a SharedContext. */
export function classOf(name: string, spec: object, namespace = 'default') {
  const object = { apiVersion: 'kslate.dev/v1alpha1', kind: 'SharedContext', metadata: { name, namespace }, spec };
  const verdict = validateClass(object);
  if (!verdict.ok) throw new Error(JSON.stringify(verdict.errors));
  return verdict.contextClass;
}

export async function exampleClasses() {
  return (await loadClassFiles([EXAMPLE_CLASS_FILE])).classes;
}

/** A gateway in this process, on a loopback port. `logs` fills with its lines. */
export async function serveGateway(options: Omit<GatewayAppOptions, 'log'>) {
  const logs: string[] = [];
  const stopping = new AbortController();
  const log = createLogger({ level: 'debug', write: (line) => void logs.push(line) });
  const app = createGatewayApp({ rateLimit: 0, log, stopping: stopping.signal, ...options });
  const { url, drain } = await listen(app, '127.0.0.1', 0);
  return {
    url,
    logs,
    stop() {
      stopping.abort();
      return drain();
    },
  };
}

async function openStore(server: string) {
  if (server === 'embedded') {
    const directory = mkdtempSync(join(tmpdir(), 'slateplane-embedded-'));
    const { database, close } = await openEmbedded(directory, 'server');
    return { database, url: '', close: () => close().then(() => rmSync(directory, { recursive: true })) };
  }
  const { url, drop } = await createDatabase(server);
  const database = connect(url, { timeoutSeconds: 30 });
  return { database, url, close: () => database.end({ timeout: 1 }).then(drop) };
}

/**
 * A fresh database with the example class, and a gateway on it.
 * `server` is the URL of a Postgres, such as `inject('postgresUrl')`, or "embedded".
 */
export async function startGateway(server: string, options: Partial<GatewayAppOptions> = {}) {
  const { database, url: databaseUrl, close } = await openStore(server);
  await migrate(database);
  await applyFileClasses(database, await exampleClasses());
  const gateway = await serveGateway({ database, ...options });
  const keys = new Map<string, Promise<string>>();

  /** The key of `apikey:NAME`, made on first use. */
  function key(name: string) {
    if (!keys.has(name))
      keys.set(
        name,
        createKey(database, name).then(({ key }) => key),
      );
    return keys.get(name) as Promise<string>;
  }

  return {
    ...gateway,
    database,
    databaseUrl,
    key,
    /** Calls as `apikey:NAME`. */
    as: (name: string, headers: Record<string, string> = {}) => httpCaller(gateway.url, key(name), headers),
    /** Makes these the whole set of classes. */
    apply: (...classes: ReturnType<typeof classOf>[]) =>
      applyFileClasses(database, classes, { prune: true, accept: ['no-classes'] }),
    stop: () => gateway.stop().then(close),
  };
}

export type TestGateway = Awaited<ReturnType<typeof startGateway>>;
