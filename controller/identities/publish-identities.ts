import type { Logger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import type { KubeClient } from '../kube/client/kube-client.ts';
import { untilAborted } from '../kube/loops/abort.ts';
import { type Change, type Informer, startInformer } from '../kube/loops/informer.ts';
import { MIN_OBJECT_BYTES } from '../kube/loops/memory-budget.ts';
import { startWorkQueue } from '../kube/loops/work-queue.ts';
import type { KubeObject } from '../kube/objects/kube-object.ts';
import { PODS, SERVICE_ACCOUNTS } from '../kube/objects/resources.ts';
import type { ControllerStore } from '../runtime/controller-store.ts';
import type { StoredClasses } from '../runtime/stored-classes.ts';
import type { Watched } from '../runtime/watch-health.ts';
import {
  type ClusterObjects,
  isNamed,
  type LeanPod,
  leanObject,
  leanPod,
  objectsToPublish,
} from './cluster-objects.ts';
import { type PublishedCluster, type Report, reportCluster } from './report-cluster.ts';
import { readSigningKeys, type SigningKeys } from './signing-keys.ts';

const REPORT_MS = 3000;
const KEYS_MS = 30_000;

export interface PublisherOptions {
  cluster: PublishedCluster;
  api: KubeClient;
  store: ControllerStore;
  storedClasses: StoredClasses;
  signal: AbortSignal;
  log: Logger;
  /** Called every few seconds, from the first report or failure on, with why deletions may go unnoticed. */
  onHealth?(problem: string | undefined): void;
}

/** Keeps one cluster's keys, accounts and live pods in the database. `done` resolves after the signal has aborted. */
export function publishIdentities(options: PublisherOptions): Watched & { done: Promise<void>; rereadKeys(): void } {
  const { cluster, store, storedClasses, signal } = options;
  const api = options.api.scoped({ signal });
  const log = options.log.child({ identities: cluster.prefix });
  let pods: Informer<LeanPod> | undefined;
  let signing: SigningKeys | undefined;
  let objects: ClusterObjects | undefined;
  let last: Report | undefined;
  const failures = new Map<string, string>();

  function changed(): void {
    objects = undefined;
    queue.add('report');
  }

  function podChanged({ type, object: pod, previous }: Change<LeanPod>): void {
    const { namespace, deletionTimestamp } = pod.metadata;
    const same = previous?.ended === pod.ended && previous.metadata.deletionTimestamp === deletionTimestamp;
    if (type === 'updated' && same) return;
    if (isNamed(storedClasses.patterns() ?? new Set(), cluster.prefix, namespace, pod.account)) changed();
  }

  async function report(): Promise<void> {
    const patterns = storedClasses.patterns();
    // Throws while the database is away, which is then the problem to report.
    if (!patterns) return void (await store.open());
    // Watching pods is the costly part, so it waits until a role names an account of this cluster.
    if (!pods && [...patterns].some((pattern) => pattern.startsWith(cluster.prefix))) {
      pods = startInformer(api, PODS, { signal, log, transform: leanPod, onChange: podChanged, onListed: changed });
    }
    if (!signing || !accounts.hasListed() || (pods && !pods.hasListed())) return;
    objects ??= objectsToPublish(cluster.prefix, patterns, accounts.list(), pods?.list() ?? []);
    const whole = !accounts.problem() && !pods?.problem() && !failures.has('keys');
    const next = await reportCluster(store, cluster, { signing, objects, whole }, last);
    // Other rows are counted by their informers.
    api.meter?.((next.tombstones - (last?.tombstones ?? 0)) * MIN_OBJECT_BYTES);
    last = next;
  }

  async function readKeys(): Promise<void> {
    signing = await readSigningKeys(api);
    queue.add('report');
  }

  function reportHealth(): void {
    const broken = [accounts, pods].find((informer) => informer?.isBroken());
    const problem = broken?.problem() ?? [...failures.values()][0];
    if (!signal.aborted && (last || problem)) options.onHealth?.(problem);
  }

  async function reconcile(step: string): Promise<void> {
    try {
      await (step === 'keys' ? readKeys() : report());
      failures.delete(step);
    } catch (error) {
      failures.set(step, `cannot ${step === 'keys' ? 'read signing keys' : 'publish identities'}: ${messageOf(error)}`);
      throw error;
    } finally {
      reportHealth();
    }
    queue.addAfter(step, step === 'keys' ? KEYS_MS : REPORT_MS);
  }

  const queue = startWorkQueue({ name: 'identities', reconcile, signal, log, backoff: { firstMs: 200, maxMs: 5000 } });
  const accounts = startInformer<KubeObject>(api, SERVICE_ACCOUNTS, {
    signal,
    log,
    metadataOnly: true,
    transform: leanObject,
    onChange: changed,
    onListed() {
      // An API server takes new keys only as it restarts, which also breaks the watch.
      queue.add('keys');
      changed();
    },
  });
  storedClasses.onChange(changed, signal);
  queue.add('report');

  return {
    problem: () => accounts.problem() ?? pods?.problem() ?? [...failures.values()][0],
    rereadKeys: () => queue.add('keys'),
    done: untilAborted(signal).then(queue.stop),
  };
}
