import { messageOf } from '../../shared/message-of.ts';
import type { KubeClient } from '../kube/client/kube-client.ts';
import type { MemoryBudget } from '../kube/loops/memory-budget.ts';
import { OVER_BUDGET_RETRY_MS, OverBudget } from '../kube/loops/memory-budget.ts';
import type { NewCondition } from '../kube/objects/conditions.ts';
import { keySetOfKid } from '../model/key-sets.ts';
import type { TenantIdentity } from '../model/synced-tenant.ts';
import type { ControllerContext } from '../runtime/controller-context.ts';
import { runWithRestarts } from '../runtime/supervise.ts';
import { publishIdentities } from './publish-identities.ts';

export const IDENTITIES_PUBLISHED = 'IdentitiesPublished';
const PUBLISHED: NewCondition = {
  type: IDENTITIES_PUBLISHED,
  status: 'True',
  reason: 'Current',
  message: "The gateway knows the tenant's keys, accounts and pods.",
};

/** How the tenant's identities begin. */
export function tenantPrefix({ namespace, name }: Pick<TenantIdentity, 'name' | 'namespace'>): string {
  return `tenant:${namespace}/${name}/`;
}

export function notPublished(reason: string, cause: string): NewCondition {
  const message = `Deleted pods and accounts may keep their access to the gateway: ${cause}`;
  return { type: IDENTITIES_PUBLISHED, status: 'False', reason, message };
}

interface PublishingOptions {
  budget?: MemoryBudget;
  onCondition?(condition: NewCondition): void;
  /** Gets a function that has the signing keys read again at once. */
  onStart?(rereadKeys: () => void): void;
}

/**
 * Lets a tenant's tokens be verified as `tenant:` identities. It retries every failure itself, and resolves once
 * `signal` has aborted and its writes have ended. Without a database it resolves at once.
 */
export async function publishTenantIdentities(
  context: ControllerContext,
  tenant: TenantIdentity & { api: KubeClient },
  signal: AbortSignal,
  { budget, onCondition, onStart }: PublishingOptions = {},
): Promise<void> {
  const { shared, log } = context;
  if (!shared) return;
  const cluster = { prefix: tenantPrefix(tenant), uid: tenant.uid };
  const onHealth = (problem?: string) => onCondition?.(problem ? notPublished('Stale', problem) : PUBLISHED);

  const publish = async (attempt: AbortController): Promise<void> => {
    const api = tenant.api.scoped({ meter: budget?.open('identities', attempt).tenant });
    const publisher = publishIdentities({ ...shared, cluster, api, signal: attempt.signal, log, onHealth });
    onStart?.(publisher.rereadKeys);
    await publisher.done;
    const { reason } = attempt.signal;
    if (!(reason instanceof OverBudget)) return;
    // No deletion would be noticed from here on, so no token is honoured.
    await forgetTenantIdentities(context, tenant);
    throw reason;
  };

  await runWithRestarts(publish, {
    signal,
    backoff: { firstMs: 1000, maxMs: OVER_BUDGET_RETRY_MS },
    onFailure(error) {
      const isOverBudget = error instanceof OverBudget;
      onCondition?.(isOverBudget ? tooMuchData(error) : notPublished('Stale', messageOf(error)));
      return isOverBudget ? OVER_BUDGET_RETRY_MS : undefined;
    },
  });
}

function tooMuchData({ message }: OverBudget): NewCondition {
  const advice = 'The gateway refuses all its tokens. Delete ServiceAccounts or pods, or raise --sync-cache-mib.';
  return { type: IDENTITIES_PUBLISHED, status: 'False', reason: 'TooMuchData', message: `${message} ${advice}` };
}

/** Has every token of a deleted tenant refused. Let its `publishTenantIdentities` resolve first. */
export async function forgetTenantIdentities(
  { shared }: Pick<ControllerContext, 'shared'>,
  tenant: TenantIdentity,
): Promise<void> {
  if (!shared) return;
  const database = await shared.store.open();
  await database`delete from slateplane.clusters where prefix = ${tenantPrefix(tenant)} and uid = ${tenant.uid}`;
}

/** The key sets whose tokens the gateway accepts. Undefined without a database. */
export async function publishedKeySets(
  { shared }: Pick<ControllerContext, 'shared'>,
  tenant: TenantIdentity,
): Promise<string[] | undefined> {
  if (!shared) return undefined;
  const database = await shared.store.open();
  const keys = await database<{ kid: string }[]>`
    select kid from slateplane.cluster_keys where prefix = ${tenantPrefix(tenant)}`;
  return keys.map(({ kid }) => keySetOfKid(kid));
}
