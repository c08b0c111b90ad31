import type { NewCondition } from '../../../kube/objects/conditions.ts';
import { isPodReady, type Pod } from '../../../kube/objects/core-types.ts';
import { PODS, resourcePath } from '../../../kube/objects/resources.ts';
import { DNS_AVAILABLE } from '../../../model/synced-tenant.ts';
import { DNS_NAMESPACE, isDnsPod } from '../../kinds/pod/translate/name-resolution.ts';
import type { RunningSync, WatchedKind } from '../../plan/kind-rules.ts';
import { repeat } from '../repeat.ts';

/** As client-go reports it, in old and new releases of CoreDNS. It tries again at least once a minute. */
const API_FAILURE = /failed to (list|watch)|plugin\/kubernetes: Unhandled Error/i;
/** One look may only have met a restart of the API. */
const LOOKS_UNTIL_CUT_OFF = 2;

/** Reports whether a pod of the tenant's DNS serves, from when the pods are listed until the sync stops. */
export async function reportDns(sync: RunningSync, pods: WatchedKind<Pod>): Promise<void> {
  if (!(await pods.listed)) return;
  /** By a pod's uid, the looks in a row at which it had just failed to read its API. */
  let failures = new Map<string | undefined, number>();
  const living = () => pods.tenantObjects().filter((pod) => isDnsPod(pod) && !pod.metadata.deletionTimestamp);
  const isCutOff = ({ metadata }: Pod) => (failures.get(metadata.uid) ?? 0) >= LOOKS_UNTIL_CUT_OFF;
  const report = () => sync.setCondition(dnsCondition(living(), isCutOff));
  pods.onChange(({ namespace }) => namespace === DNS_NAMESPACE && report());
  report();

  repeat('dns-health', sync, async () => {
    const next: typeof failures = new Map();
    for (const { metadata } of living().filter(isPodReady)) {
      const hasFailed = await hasJustFailedToReadApi(sync, pods.mirror(metadata));
      if (hasFailed) next.set(metadata.uid, (failures.get(metadata.uid) ?? 0) + 1);
    }
    const mayHaveChanged = failures.size + next.size > 0;
    failures = next;
    if (mayHaveChanged) report();
  });
}

/** CoreDNS stays ready once it has read its API, and tells of losing it only in its log. */
async function hasJustFailedToReadApi({ host }: RunningSync, mirror: Pod | undefined): Promise<boolean> {
  if (!mirror) return false;
  const query = { sinceSeconds: 60, tailLines: 200, limitBytes: 100_000 };
  const path = resourcePath(PODS, mirror.metadata, 'log');
  // A node that does not answer shows in the pod's own status.
  return API_FAILURE.test(await host.text({ path, query, timeoutMs: 5000 }).catch(() => ''));
}

function dnsCondition(living: Pod[], isCutOff: (pod: Pod) => boolean): NewCondition {
  const cutOff = living.filter(isPodReady).find(isCutOff);
  if (cutOff) {
    const message =
      "The tenant's DNS cannot read its API, so it answers with old addresses and misses new Services. " +
      `See the log of the pod ${DNS_NAMESPACE}/${cutOff.metadata.name}.`;
    return { type: DNS_AVAILABLE, status: 'False', reason: 'ApiUnreachable', message };
  }
  if (living.some(isPodReady)) {
    return { type: DNS_AVAILABLE, status: 'True', reason: 'PodReady', message: "A pod of the tenant's DNS is ready." };
  }
  const cause = living.map(causeOf).find(Boolean) ?? `See the Deployment ${DNS_NAMESPACE}/coredns.`;
  const message = `No pod of the tenant's DNS is ready, so its pods cannot resolve names. ${cause}`;
  return { type: DNS_AVAILABLE, status: 'False', reason: 'NoPodReady', message };
}

function causeOf({ metadata, status }: Pod): string | undefined {
  const unscheduled = status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const cause = status?.message ?? unscheduled?.message ?? status?.containerStatuses?.[0]?.state?.waiting?.reason;
  return cause && `Pod ${metadata.name}: ${cause}`;
}
