import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Queryable } from '../../shared/store/database.ts';
import { HOST_PREFIX } from '../../shared/store/host-cluster.ts';
import { inTransaction } from '../../shared/store/transaction.ts';
import type { ControllerStore } from '../runtime/controller-store.ts';
import { type ClusterObject, type ClusterObjects, changesBetween } from './cluster-objects.ts';
import type { SigningKeys } from './signing-keys.ts';

export interface PublishedCluster {
  /** How its identities begin. */
  prefix: string;
  /** Of the TenantCluster. The store knows the host's. */
  uid?: string;
}

export interface ClusterView {
  signing: SigningKeys;
  objects: ClusterObjects;
  /** False while a watch is broken: what is known is stored, but the report does not count as a sign of life. */
  whole: boolean;
}

/** What the database holds, if it still has this revision. */
export interface Report extends ClusterView {
  revision: string;
  /** Rows of objects that have gone or are going, which are kept for a while. */
  tombstones: number;
}

/** Brings the database from the `last` report to this view, all at once. */
export async function reportCluster(
  store: ControllerStore,
  cluster: PublishedCluster,
  view: ClusterView,
  last: Report | undefined,
): Promise<Report> {
  const { prefix, uid = await store.hostUid() } = cluster;
  const database = await store.open();
  if (last && isDeepStrictEqual([last.signing, last.objects], [view.signing, view.objects])) {
    const current = await database`
      update slateplane.clusters set reported_at = case when ${view.whole} then now() else reported_at end
      where prefix = ${prefix} and revision = ${last.revision} returning prefix`;
    if (current.length > 0) return { ...last, ...view };
  }
  const revision = randomUUID();
  const tombstones = await inTransaction(database, async (sql) => {
    await store.guard(sql);
    const [stored] = await sql`select revision from slateplane.clusters where prefix = ${prefix} for update`;
    const base = stored?.revision === last?.revision ? last : undefined;
    await sql`
      insert into slateplane.clusters as old (prefix, uid, issuer, revision, reported_at)
      values (${prefix}, ${uid}, ${view.signing.issuer}, ${revision}, case when ${view.whole} then now() else '-infinity' end)
      on conflict (prefix) do update set uid = excluded.uid, issuer = excluded.issuer, revision = excluded.revision,
        reported_at = greatest(old.reported_at, excluded.reported_at)`;
    if (!isDeepStrictEqual(base?.signing, view.signing)) await putKeys(sql, prefix, view.signing);
    await putObjects(sql, prefix, base?.objects ?? (await storedObjects(sql, prefix)), view.objects);
    const [gone] = await sql<{ count: number }[]>`
      select count(*)::int from slateplane.cluster_objects where prefix = ${prefix} and gone_at is not null`;
    await store.guard(sql);
    return gone?.count ?? 0;
  });
  return { ...view, revision, tombstones };
}

/** A key stays with the cluster that had it first, unless it is the host's. */
async function putKeys(sql: Queryable, prefix: string, { keys }: SigningKeys): Promise<void> {
  await sql`delete from slateplane.cluster_keys where prefix = ${prefix}`;
  for (const { thumbprint, kid, jwk } of keys) {
    const taken = await sql`
      insert into slateplane.cluster_keys as old (thumbprint, prefix, kid, jwk)
      values (${thumbprint}, ${prefix}, ${kid}, ${jwk})
      on conflict (thumbprint) do update set prefix = excluded.prefix, kid = excluded.kid, jwk = excluded.jwk
      where excluded.prefix in (${HOST_PREFIX}, old.prefix) returning prefix`;
    if (taken.length === 0) throw new Error(`Its signing key ${kid} belongs to another cluster.`);
  }
}

async function storedObjects(sql: Queryable, prefix: string): Promise<ClusterObjects> {
  const rows = await sql<ClusterObject[]>`
    select kind, uid, pods_listed, gone_at::text from slateplane.cluster_objects where prefix = ${prefix}`;
  return new Map(rows.map((row) => [`${row.kind}/${row.uid}`, { ...row, gone_at: row.gone_at ?? undefined }]));
}

async function putObjects(
  sql: Queryable,
  prefix: string,
  before: ClusterObjects,
  after: ClusterObjects,
): Promise<void> {
  const { changed, gone } = changesBetween(before, after);
  await sql`
    with changed as (
      insert into slateplane.cluster_objects (prefix, kind, uid, pods_listed, gone_at)
      select ${prefix}, kind, uid, pods_listed, gone_at
      from jsonb_populate_recordset(null::slateplane.cluster_objects, ${JSON.stringify(changed)}::text::jsonb)
      on conflict (prefix, kind, uid) do update set pods_listed = excluded.pods_listed, gone_at = excluded.gone_at
    )
    update slateplane.cluster_objects as old set gone_at = least(old.gone_at, now())
    from jsonb_populate_recordset(null::slateplane.cluster_objects, ${JSON.stringify(gone)}::text::jsonb) as gone
    where old.prefix = ${prefix} and old.kind = gone.kind and old.uid = gone.uid`;
  await sql`
    delete from slateplane.cluster_objects where prefix = ${prefix} and gone_at < now() - interval '10 minutes'`;
}
