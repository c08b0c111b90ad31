import { createKey } from '../../../../shared/identity/api-keys.ts';
import { connect } from '../../../../shared/store/database.ts';
import { migrate } from '../../../../shared/store/migrate.ts';
import { startServer } from '../../../support/built-cli.ts';
import { eventually } from '../../../support/eventually.ts';
import { httpCaller } from '../../../support/http-caller.ts';
import { createDatabase } from '../../../support/postgres.ts';
import { proxyDatabase } from '../../../support/tcp-proxy.ts';
import { IDENTITY } from './classes.ts';
import type { ReplicatedPostgres } from './replicated-postgres.ts';
import { createSender, type Try } from './send.ts';

/** A fresh database, and built gateways that each reach it through a proxy of their own. */
export async function deploy(postgres: ReplicatedPostgres, gatewayCount: number) {
  const { url } = await createDatabase(postgres.primary.url);
  const ownProxy = await proxyDatabase(url);
  const database = connect(ownProxy.url, { timeoutSeconds: 60, driver: { connect_timeout: 60 } });
  await migrate(database);
  const { key } = await createKey(database, IDENTITY);

  const gateways = await Promise.all(
    Array.from({ length: gatewayCount }, async () => {
      const proxy = await proxyDatabase(url);
      let server: Awaited<ReturnType<typeof startServer>> | undefined;
      let send: ReturnType<typeof createSender>;
      return {
        proxy,
        url: () => server?.url,
        send: (attempt: Try) => send(attempt),
        async start() {
          const env = { DATABASE_URL: proxy.url, SLATEPLANE_DB_POOL: '6' };
          // As a supervisor would. A gateway ends if its first connection takes three seconds, as in a stall.
          server = await eventually(() =>
            startServer(['serve', '--rate-limit', '0', '--sweep-interval', '1s'], { env }),
          );
          send = createSender(server.url, key);
        },
        kill() {
          const exited = server?.stop('SIGKILL');
          server = undefined;
          return exited;
        },
      };
    }),
  );

  return {
    postgres,
    database,
    gateways,
    token: key,
    running: () => gateways.filter((gateway) => gateway.url()),
    startMissing: () => Promise.all(gateways.map((gateway) => gateway.url() ?? gateway.start())),
    /** Moves the database's address, for everyone. */
    leadTo(port: number) {
      for (const proxy of [ownProxy, ...gateways.map((gateway) => gateway.proxy)]) proxy.leadTo(port);
    },
    /** One for each gateway that is running. */
    callers: () => gateways.flatMap((gateway) => gateway.url() ?? []).map((url) => httpCaller(url, key)),
    async stop() {
      await Promise.all(gateways.map((gateway) => gateway.kill()));
      for (const { proxy } of gateways) proxy.stop();
      await database.end({ timeout: 1 });
      ownProxy.stop();
    },
  };
}

export type Deployment = Awaited<ReturnType<typeof deploy>>;
