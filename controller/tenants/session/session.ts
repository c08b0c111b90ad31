// All that the controller keeps open for one tenant.
import { messageOf } from '../../../shared/message-of.ts';
import { forgetTenantIdentities, publishTenantIdentities } from '../../identities/tenant-identities.ts';
import { linkedAbortController } from '../../kube/abort.ts';
import type { NewCondition } from '../../kube/conditions.ts';
import { startInformer } from '../../kube/informer.ts';
import { keyOf } from '../../kube/kube-object.ts';
import { SECRETS } from '../../kube/resources.ts';
import { controlPlaneNamespace, kubeconfigSecretName } from '../../model/names.ts';
import type { CreateSync, SyncedTenant, TenantIdentity } from '../../model/synced-tenant.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import type { ApiAddress, ApiConnection } from './api-connection.ts';
import { openApiConnection } from './api-connection.ts';
import type { ApiProbe } from './api-probe.ts';

/**
 * - `running`: the sync runs, and the tenant's identities are published.
 * - `paused`: nothing crosses to the host. The connection to the tenant's API stays. A session begins in this state.
 * - `stopped`: nothing is open, and the session is never used again.
 */
export type SessionState = 'running' | 'paused' | 'stopped';

export type SyncSettings = Omit<SyncedTenant, keyof TenantIdentity | 'api'>;

export interface TenantSession {
  readonly tenant: TenantIdentity;
  state(): SessionState;
  /** Has a change of the tenant's Secrets cause a reconcile. Call it once the controller may read them. */
  watchSecrets(): void;
  /** Connects to the tenant's API, unless it is connected there already. See `ApiConnection.probe` for `running`. */
  connect(address: ApiAddress, running: string[]): ApiProbe;
  /** Starts the sync over the present connection, or restarts it if anything has changed. */
  run(settings: SyncSettings): void;
  /** `Synced` and `SyncSupported`, or undefined while the sync does not run. */
  syncConditions(): NewCondition[] | undefined;
  pause(): Promise<void>;
  stop(): Promise<void>;
  /** Stops, revokes the tenant's tokens and deletes its mirrors. Gives those that are still terminating. */
  tearDown(): Promise<string[]>;
}

/** `onChange` asks for a reconcile of the tenant. */
export function createSession(
  controller: ControllerContext,
  tenant: TenantIdentity,
  createSync: CreateSync,
  onChange: () => void,
): TenantSession {
  const stopper = linkedAbortController(controller.signal);
  const context = { ...controller, signal: stopper.signal };
  const sync = createSync(tenant, onChange);
  let state: SessionState = 'paused';
  let isWatchingSecrets = false;
  let connection: ApiConnection | undefined;
  let identities: { stopper: AbortController; done: Promise<void> } | undefined;

  function publishIdentities({ api, signal }: ApiConnection): void {
    if (identities && !identities.stopper.signal.aborted) return;
    const publishing = linkedAbortController(signal);
    const publish = () => publishTenantIdentities(context, { ...tenant, api }, publishing.signal);
    identities = { stopper: publishing, done: Promise.resolve(identities?.done).then(publish) };
  }

  async function pause(): Promise<void> {
    if (state === 'running') state = 'paused';
    identities?.stopper.abort();
    await Promise.all([sync.stop(), identities?.done]);
  }

  async function stop(): Promise<void> {
    state = 'stopped';
    await pause();
    stopper.abort();
  }

  return {
    tenant,
    state: () => state,
    watchSecrets() {
      if (!isWatchingSecrets) watchSecrets(context, tenant, onChange);
      isWatchingSecrets = true;
    },
    connect(address, running) {
      if (!connection?.isTo(address)) {
        connection?.close();
        connection = openApiConnection(context, address, onChange);
      }
      return connection.probe(running);
    },
    run(settings) {
      if (!connection || state === 'stopped') throw new Error(`Tenant ${keyOf(tenant)} is not connected.`);
      state = 'running';
      sync.run({ ...tenant, ...settings, api: connection.api });
      publishIdentities(connection);
    },
    syncConditions: sync.conditions,
    pause,
    stop,
    async tearDown() {
      await stop();
      // A database that is down must not hold up the deletion. Tenants that are gone are pruned from it later.
      await forgetTenantIdentities(controller, tenant).catch((error) => {
        controller.log.warn("A deleted tenant's identities are still in the database", { error: messageOf(error) });
      });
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
  createSync: CreateSync,
  wake: (namespace: string) => void,
): TenantSessions {
  const byUid = new Map<string, TenantSession>();
  return {
    of({ name, namespace, uid }) {
      const known = byUid.get(uid);
      if (known && known.state() !== 'stopped') return known;
      const session = createSession(context, { name, namespace, uid }, createSync, () => wake(namespace));
      byUid.set(uid, session);
      return session;
    },
    list(namespace) {
      for (const [uid, session] of byUid) if (session.state() === 'stopped') byUid.delete(uid);
      return [...byUid.values()].filter(({ tenant }) => !namespace || tenant.namespace === namespace);
    },
  };
}
