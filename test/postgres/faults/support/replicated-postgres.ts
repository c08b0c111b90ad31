import assert from 'node:assert';
import postgres from 'postgres';
import { eventually } from '../../../support/eventually.ts';
import { startPostgres } from '../../../support/postgres.ts';

/** Under these, a gateway that set nothing would allow write skew, and lose changes in a crash or a failover. */
const UNSAFE_DEFAULTS = { default_transaction_isolation: `'repeatable read'`, synchronous_commit: 'off' };

/** A primary with `fsync` on, which can be replaced by a standby any number of times. */
export async function startReplicatedPostgres() {
  let isUnsafe = false;
  const servers = {
    primary: await startPostgres({ fsync: true }),

    /** Reloads the server with the unsafe defaults, or without them again. */
    switchDefaults() {
      isUnsafe = !isUnsafe;
      const entries = Object.entries(UNSAFE_DEFAULTS).map(([name, value]) => [name, isUnsafe ? value : null]);
      return servers.primary.configure(Object.fromEntries(entries));
    },

    /** Adds a synchronous standby, crashes the primary, and promotes the standby after `beforePromotion`. */
    async failOver(beforePromotion: (standbyPort: number) => Promise<void>) {
      const old = servers.primary;
      const standby = await startPostgres({ fsync: true, standbyOf: old.url });
      servers.primary = standby;
      try {
        await old.configure({ synchronous_standby_names: `'*'` });
        await untilCaughtUp(old.url);
        await old.crash();
        await beforePromotion(standby.port);
        await standby.promote();
      } finally {
        await old.stop();
      }
    },

    stop: () => servers.primary.stop(),
  };
  return servers;
}

/** Until the standby also has what was acknowledged before it became synchronous. */
async function untilCaughtUp(primaryUrl: string) {
  const sql = postgres(primaryUrl, { max: 1 });
  const [{ lsn }] = await sql`select pg_current_wal_insert_lsn()::text as lsn`;
  const caughtUp = () => sql`select from pg_stat_replication where sync_state = 'sync' and flush_lsn >= ${lsn}::pg_lsn`;
  await eventually(async () => assert.equal((await caughtUp()).length, 1)).finally(() => sql.end());
}

export type ReplicatedPostgres = Awaited<ReturnType<typeof startReplicatedPostgres>>;
