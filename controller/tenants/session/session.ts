// All that the controller keeps open for one tenant.

import { messageOf } from '../../../shared/message-of.ts';
import { forgetTenantIdentities, publishTenantIdentities } from '../../identities/tenant-identities.ts';
import { linkedAbortController } from '../../kube/loops/abort.ts';
import { startInformer } from '../../kube/loops/informer.ts';
import { createMemoryBudget } from '../../kube/loops/memory-budget.ts';
import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { AnyObject } from '../../kube/objects/kube-object.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import { controlPlaneNamespace, kubeconfigSecretName } from '../../model/names.ts';
import type { CreateSync, SyncedTenant, TenantIdentity, TenantSync } from '../../model/synced-tenant.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import { type ActivityWatch, startActivityWatch } from '../sleep/activity-watch.ts';
import type { ApiAddress, ApiConnection } from './api-connection.ts';
import { openApiConnection } from './api-connection.ts';

/**
 * - `running`: the sync runs.
 * - `paused`: nothing crosses to the host. Identities are still published, so that revocation never depends on the
 *   sync. A session begins in this state.
 * - `sleeping`: nothing is open, and nothing is cached. Opening anything makes it `paused`.
 * - `stopped`: nothing is open, and the session is never used again.
 */
export type SessionState = 'running' | 'paused' | 'sleeping' | 'stopped';

export type SyncSettings = Omit<SyncedTenant, keyof TenantIdentity | 'api'>;

export interface TenantSession extends Pick<TenantSync, 'stopPods' | 'resumePods'> {
  readonly tenant: TenantIdentity;
  state(): SessionState;
  /** Has a change of the tenant's Secrets cause a reconcile. Call it once the controller may read them. */
  watchSecrets(): void;
  /** Connects to the tenant's API, unless it is connected there already. */
  connect(address: ApiAddress): ApiConnection;
  isConnected(): boolean;
  /** Publishes the tenant's identities for as long as the present connection lasts. */
  publishIdentities(): void;
  /** Has the signing keys that are published read again at once. */
  rereadSigningKeys(): void;
  /** Undefined until the first report or failure, and without a database. */
  identitiesCondition(): NewCondition | undefined;
  /** Starts the sync over the present connection, or restarts it if anything has changed. */
  run(settings: SyncSettings): void;
  /** `Synced` and `SyncSupported`, or undefined while the sync does not run. */
  syncConditions(): NewCondition[] | undefined;
  /** Follows the tenant's activity over the present connection, with this webhook in the tenant or with none. */
  watchActivity(webhook: AnyObject | undefined): ActivityWatch;
  pause(): Promise<void>;
  sleep(): Promise<void>;
  stop(): Promise<void>;
  /** Stops, and has the gateway refuse all of the tenant's tokens. */
  revoke(): Promise<void>;
  /** Stops, and deletes the tenant's mirrors. Gives those that are still terminating. */
  tearDown(): Promise<string[]>;
}

export interface SessionSettings {
  createSync: CreateSync;
  budgetMib?: number;
}

/** `onChange` asks for a reconcile of the tenant. */
export function createSession(
  controller: ControllerContext,
  tenant: TenantIdentity,
  { createSync, budgetMib }: SessionSettings,
  onChange: () => void,
): TenantSession {
  const stopper = linkedAbortController(controller.signal);
  const context = { ...controller, signal: stopper.signal };
  const budget = createMemoryBudget(budgetMib);
  const sync = createSync({ tenant, budget, onChange });
  let state: SessionState = 'paused';
  let secretsWatch: AbortController | undefined;
  let connection: ApiConnection | undefined;
  let identities: { over: ApiConnection; done: Promise<void> } | undefined;
  let rereadSigningKeys = () => {};
  let identitiesCondition: NewCondition | undefined;
  let activity:
    | { over: ApiConnection; hasWebhook: boolean; stopper: AbortController; watch: ActivityWatch }
    | undefined;

  function connected(): ApiConnection {
    if (!connection || state === 'stopped') throw new Error(`Tenant ${keyOf(tenant)} is not connected.`);
    return connection;
  }

  function onCondition(next: NewCondition): void {
    const isNews = next.reason !== identitiesCondition?.reason;
    identitiesCondition = next;
    if (isNews) onChange();
  }

  async function stop(): Promise<void> {
    state = 'stopped';
    await sync.stop();
    stopper.abort();
    await identities?.done;
  }

  return {
    tenant,
    state: () => state,
    watchSecrets() {
      if (state === 'sleeping') state = 'paused';
      if (secretsWatch) return;
      secretsWatch = linkedAbortController(stopper.signal);
      watchSecrets({ ...context, signal: secretsWatch.signal }, tenant, onChange);
    },
    connect(address) {
      if (state === 'sleeping') state = 'paused';
      if (!connection?.isTo(address)) {
        connection?.close();
        connection = openApiConnection(context, address, onChange);
      }
      return connection;
    },
    isConnected: () => connection !== undefined,
    publishIdentities() {
      const over = connected();
      if (identities?.over === over) return;
      const { api, signal } = over;
      const onStart = (reread: () => void) => {
        rereadSigningKeys = reread;
      };
      const publish = () =>
        publishTenantIdentities(context, { ...tenant, api }, signal, { budget, onCondition, onStart });
      // Two publishers of one tenant never overlap.
      identities = { over, done: Promise.resolve(identities?.done).then(publish) };
    },
    rereadSigningKeys: () => rereadSigningKeys(),
    identitiesCondition: () => identitiesCondition,
    run(settings) {
      sync.run({ ...tenant, ...settings, api: connected().api });
      state = 'running';
    },
    syncConditions: sync.conditions,
    watchActivity(webhook) {
      const [over, hasWebhook] = [connected(), webhook !== undefined];
      if (activity?.over !== over || activity.hasWebhook !== hasWebhook) {
        activity?.stopper.abort();
        const watching = linkedAbortController(over.signal);
        const log = context.log.child({ tenant: keyOf(tenant) });
        const watch = startActivityWatch({ api: over.api, budget, signal: watching.signal, log }, webhook);
        activity = { over, hasWebhook, stopper: watching, watch };
      }
      return activity.watch;
    },
    async pause() {
      if (state === 'running') state = 'paused';
      await sync.stop();
    },
    stopPods(connect) {
      if (state === 'running') state = 'paused';
      return sync.stopPods(connect);
    },
    resumePods: sync.resumePods,
    async sleep() {
      state = 'sleeping';
      await sync.stop();
      secretsWatch?.abort();
      connection?.close();
      await identities?.done;
      secretsWatch = connection = identities = identitiesCondition = activity = undefined;
      rereadSigningKeys = () => {};
    },
    stop,
    async revoke() {
      await stop();
      // A database that is down must not hold up the deletion. Tenants that are gone are pruned from it later.
      await forgetTenantIdentities(controller, tenant).catch((error) => {
        controller.log.warn("A deleted tenant's identities are still in the database", { error: messageOf(error) });
      });
    },
    async tearDown() {
      await stop();
      return sync.tearDown();
    },
  };
}

function watchSecrets({ host, signal, log }: ControllerContext, tenant: TenantIdentity, onChange: () => void): void {
  const options = { signal, log, metadataOnly: true, onChange };
  const fieldSelector = `metadata.name=${kubeconfigSecretName(tenant.name)}`;
  startInformer(host, SECRETS, { ...options, namespace: controlPlaneNamespace(tenant) });
  startInformer(host, SECRETS, { ...options, namespace: tenant.namespace, fieldSelector });
}

export interface TenantSessions {
  /** The tenant's session, which is a new one if it has none or its last has stopped. */
  of(tenant: TenantIdentity): TenantSession;
  /** The sessions that have not stopped, in one namespace or in all. */
  list(namespace?: string): TenantSession[];
}

/** `wake` asks for a reconcile of a namespace's tenants. */
export function createSessions(
  context: ControllerContext,
  settings: SessionSettings,
  wake: (namespace: string) => void,
): TenantSessions {
  const byUid = new Map<string, TenantSession>();
  return {
    of({ name, namespace, uid }) {
      const known = byUid.get(uid);
      if (known && known.state() !== 'stopped') return known;
      const session = createSession(context, { name, namespace, uid }, settings, () => wake(namespace));
      byUid.set(uid, session);
      return session;
    },
    list(namespace) {
      for (const [uid, session] of byUid) if (session.state() === 'stopped') byUid.delete(uid);
      return [...byUid.values()].filter(({ tenant }) => !namespace || tenant.namespace === namespace);
    },
  };
}
