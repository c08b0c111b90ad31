// Looks at the queues that tenants wake on: one statement for all tenants, twice a second.

import type { StoredClass } from '../../../shared/store/classes/classes.ts';
import { haveClaimableTasks, type StoredQueue, secondsSinceWork } from '../../../shared/store/queue/demand.ts';
import { tenantPrefix } from '../../identities/tenant-identities.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import { startWorkQueue } from '../../kube/loops/work-queue.ts';
import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { TaskQueue, TenantCluster } from '../../model/crds.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import { claimableQueues } from './claimable.ts';
import { isAsleepOrFalling } from './sleep-state.ts';

const WAKES_ON_WORK = 'WakesOnWork';
const POLL_MS = 500;
/** One lost statement is no outage, and would change every sleeping tenant's status twice. */
const OUTAGE_MS = 10_000;

export interface WorkWatch {
  /** Whether a task that the tenant wakes on was ready at the last look. */
  hasReady(tenant: TenantCluster): boolean;
  /** When such a task was last ready or held by the tenant, or 0 if not within `periodMs`. It throws if it cannot tell. */
  lastActive(tenant: TenantCluster, periodMs: number): Promise<number>;
  /** `WakesOnWork`, where there is something to say. */
  conditions(tenant: TenantCluster): NewCondition[];
}

const idOf = (queue: StoredQueue): string => JSON.stringify(queue);
const nameOf = (queue: TaskQueue): string => `${queue.class}/${queue.task}`;

/** `requeue` asks for a reconcile of a namespace's tenants. */
export function startWorkWatch(
  { shared, signal, log }: ControllerContext,
  tenants: () => TenantCluster[],
  requeue: (namespace: string) => void,
): WorkWatch {
  let ready = new Set<string>();
  const lastReady = new Map<string, number>();
  let lastAnswer = performance.now();
  let isAway = false;
  /** By uid: what each tenant's last reconcile had to go by. */
  let told = new Map<string, string>();
  const judged = new WeakMap<TenantCluster, { classes: readonly StoredClass[]; verdict: Verdict }>();

  function verdictOn(tenant: TenantCluster): Verdict | undefined {
    const classes = shared?.storedClasses.list();
    if (!classes) return undefined;
    if (judged.get(tenant)?.classes !== classes) judged.set(tenant, { classes, verdict: judge(tenant, classes) });
    return judged.get(tenant)?.verdict;
  }
  const hasReady = (tenant: TenantCluster) => verdictOn(tenant)?.queues.some((one) => ready.has(idOf(one))) ?? false;

  function conditions(tenant: TenantCluster): NewCondition[] {
    const lacks = (reason: string, message: string): NewCondition[] => [
      { type: WAKES_ON_WORK, status: 'False', reason, message },
    ];
    if (!tenant.spec.sleep?.wakeOn?.length) {
      const hadOne = tenant.status?.conditions?.some(({ type }) => type === WAKES_ON_WORK);
      return hadOne ? lacks('NoTasks', 'sleep.wakeOn names no task.') : [];
    }
    if (!shared) return lacks('NoDatabase', 'The controller has no DATABASE_URL, so it knows of no task.');
    if (isAway) return lacks('DatabaseUnavailable', "The queues cannot be read. See the controller's log.");
    const condition = verdictOn(tenant)?.condition;
    return condition ? [condition] : [];
  }

  async function look(followers: TenantCluster[]): Promise<void> {
    const database = await shared?.store.open();
    const wanted = followers.flatMap((tenant) => verdictOn(tenant)?.queues ?? []);
    const queues = new Map(wanted.map((queue) => [idOf(queue), queue]));
    const answers = database && queues.size > 0 ? await haveClaimableTasks(database, [...queues.values()]) : [];
    ready = new Set([...queues.keys()].filter((_, index) => answers[index]));
    for (const id of ready) lastReady.set(id, Date.now());
  }

  async function poll(): Promise<Result> {
    const followers = tenants().filter(({ spec }) => spec.sleep?.wakeOn?.length);
    try {
      if (followers.length > 0) await look(followers);
      lastAnswer = performance.now();
    } catch (error) {
      ready = new Set();
      throw error;
    } finally {
      isAway = performance.now() - lastAnswer > OUTAGE_MS;
      const before = told;
      told = new Map();
      for (const tenant of followers) {
        const news = `${isAsleepOrFalling(tenant) && hasReady(tenant)} ${conditions(tenant)[0]?.message}`;
        told.set(tenant.metadata.uid, news);
        if (news !== before.get(tenant.metadata.uid)) requeue(tenant.metadata.namespace);
      }
    }
    return { requeueAfterMs: POLL_MS };
  }

  const backoff = { firstMs: POLL_MS, maxMs: 2000 };
  const queue = startWorkQueue({ name: 'ready-tasks', reconcile: poll, signal, log, backoff });
  if (shared) queue.add('all');
  return {
    hasReady,
    conditions,
    async lastActive(tenant, periodMs) {
      if (!shared || !tenant.spec.sleep?.wakeOn?.length) return 0;
      const database = await shared.store.open();
      const queues = verdictOn(tenant)?.queues;
      if (!queues) throw new Error('The classes have not been read yet.');
      const call = { prefix: tenantPrefix(tenant.metadata), seconds: periodMs / 1000 };
      let latest = 0;
      for (const one of queues) {
        const seconds = await secondsSinceWork(database, { ...one, ...call });
        latest = Math.max(latest, lastReady.get(idOf(one)) ?? 0, seconds === null ? 0 : Date.now() - seconds * 1000);
      }
      return latest;
    },
  };
}

interface Verdict {
  /** Those of `wakeOn` that count. */
  queues: StoredQueue[];
  condition: NewCondition;
}

/** A class that does not exist and one that is closed to the tenant get the same words. */
export function judge({ metadata, spec }: TenantCluster, classes: readonly StoredClass[]): Verdict {
  const claimable = claimableQueues(classes, metadata);
  const storedOf = (wanted: TaskQueue) =>
    claimable.find((one) => one.class === wanted.class && one.task === wanted.task)?.stored;
  const wakeOn = spec.sleep?.wakeOn ?? [];
  const queues = wakeOn.flatMap((wanted) => storedOf(wanted) ?? []);
  const refused = wakeOn.filter((wanted) => !storedOf(wanted)).map(nameOf);
  if (refused.length === 0) {
    const message = `The tenant may claim ${wakeOn.map(nameOf).join(', ')}.`;
    return { queues, condition: { type: WAKES_ON_WORK, status: 'True', reason: 'Watching', message } };
  }
  const message =
    `No role lets an identity ${tenantPrefix(metadata)}NAMESPACE/ACCOUNT claim ${refused.join(', ')}, so that does ` +
    "not wake it. Check the names, or ask the class's owner for a role.";
  return { queues, condition: { type: WAKES_ON_WORK, status: 'False', reason: 'NotClaimable', message } };
}
