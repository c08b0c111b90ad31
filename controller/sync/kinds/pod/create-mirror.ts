import { hasStatus } from '../../../kube/client/kube-error.ts';
import { namespaceOf, type Pod } from '../../../kube/objects/core-types.ts';
import { CLAIMS, NAMESPACES, PODS } from '../../../kube/objects/resources.ts';
import { DNS_PRIORITY_CLASS } from '../../../model/effective-controls.ts';
import { VIRTUAL_UID } from '../../../model/reverse-mapping.ts';
import { describeRefusal } from '../../decisions/describe-refusal.ts';
import { ensureDnsService } from '../../jobs/dns/ensure-dns.ts';
import { currentIsolationLabels } from '../../jobs/isolated-pods.ts';
import { avoidingCordons } from '../../jobs/nodes/cordon.ts';
import { ensureServiceLinks } from '../../jobs/services/service-links.ts';
import { placed } from '../../moves/placement.ts';
import type { PairIO, PairResult, RunningSync, TranslationContext } from '../../plan/kind-rules.ts';
import { translated } from '../scope.ts';
import { mirrorOwners } from './eviction.ts';
import { admissionRecord } from './pod-changes.ts';
import { refusedStatus, writeStatus } from './pod-status.ts';
import { nearCloneSources } from './required-nodes.ts';
import { preferringOwnNode } from './sleep.ts';
import { START_GATE } from './start-gate.ts';
import { isDnsPod } from './translate/name-resolution.ts';
import { type NamespaceLabels, selectsNamespaces } from './translate/placement.ts';
import { translatePod } from './translate/pod.ts';
import { proxySurroundings } from './translate/proxy-variables.ts';

/** How long a new pod waits for the mirrors of what it refers to. An optional reference would start without them. */
const REFERENCE_WAIT_MS = 10_000;
const KEPT_CLAIM_POLL_MS = 2000;
const DNS_STOP_DELAY_SECONDS = 5;

interface Reference {
  kind: string;
  namespace: string;
  name: string;
}

export async function createMirror(pod: Pod, io: PairIO): Promise<PairResult | undefined> {
  const { sync } = io;
  if (sync.tenant.podHold) return refuse(pod, sync.tenant.podHold, io);
  const [dnsIP, namespaces] = await Promise.all([ensureDnsService(sync), namespaceLabels(pod, sync)]);
  const references: Reference[] = [];
  const context: TranslationContext = {
    ...sync.context,
    hostNameOf(kind, namespace, name) {
      references.push({ kind, namespace, name });
      return sync.context.hostNameOf(kind, namespace, name);
    },
  };
  const network = { apiIP: sync.tenant.apiService.ip, dnsIP };
  // No pod can be created with ephemeral containers. They follow as an update.
  const fresh: Pod = { ...pod, spec: { ...pod.spec, ephemeralContainers: undefined } };
  const surroundings = { network, namespaces, proxy: proxySurroundings(pod, sync) };
  const translation = translated(fresh, context, (own, scope) => translatePod(own, scope, surroundings));
  if ('refused' in translation) return refuse(pod, translation.refused, io);

  const age = Math.abs(Date.now() - Date.parse(pod.metadata.creationTimestamp ?? ''));
  if (age < REFERENCE_WAIT_MS && references.some((to) => isOnItsWay(to, sync))) return { requeueAfterMs: 250 };
  const kept = references.find((to) => isOfEarlierClaim(to, sync));
  if (kept) {
    await refuse(pod, `The host still has the volume of an earlier claim ${kept.name}. See that claim's Events.`, io);
    return { requeueAfterMs: KEPT_CLAIM_POLL_MS };
  }
  for (const notice of translation.notices ?? []) io.warn(notice);
  for (const { kind, name } of references.filter(({ kind }) => !sync.watched('v1', kind))) {
    io.warn(`The pod refers to the ${kind} ${name}, but the SyncPolicy does not list that kind.`);
  }
  if (pod.spec.enableServiceLinks !== false) await ensureServiceLinks(sync, namespaceOf(pod));

  const inMode = placed(io.mirrorOf(pod, translation.object), sync);
  const wanted = await nearCloneSources(await avoidingCordons(pod, preferringOwnNode(pod, inMode), sync), sync);
  wanted.metadata.ownerReferences = await mirrorOwners(pod, sync);
  wanted.metadata.labels = { ...wanted.metadata.labels, ...(await currentIsolationLabels(pod, sync)) };
  wanted.spec.schedulingGates = [START_GATE];
  if (isDnsPod(pod)) delayStop(wanted);
  let mirror: Pod;
  try {
    mirror = (isDnsPod(pod) && (await createInDnsReserve(wanted, sync))) || (await sync.host.create(PODS, wanted));
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    const why = describeRefusal(error).replaceAll(wanted.metadata.name, pod.metadata.name);
    await refuse(pod, `The host refused it: ${why}`, io);
    // Nothing that is watched changes when quota comes free.
    return { wasRefused: true, requeueAfterMs: Math.min(Math.max(age / 4, 2000), 60_000) };
  }
  io.record('Create', 'The pod is new in the tenant.');
  const annotations = admissionRecord(wanted, mirror);
  if (annotations)
    await sync.host.patch(PODS, mirror.metadata, { metadata: { uid: mirror.metadata.uid, annotations } });
}

/** CoreDNS would end at once, while the nodes still send it queries. A change of its template would restart it. */
function delayStop({ spec }: Pod): void {
  const seconds = Math.min(DNS_STOP_DELAY_SECONDS, spec.terminationGracePeriodSeconds ?? Infinity);
  if (seconds > 0) for (const container of spec.containers) container.lifecycle ??= { preStop: { sleep: { seconds } } };
}

/** Undefined if the reserve is full, or the host lacks its class. The pod then counts against the ordinary quota. */
async function createInDnsReserve(wanted: Pod, { host }: RunningSync): Promise<Pod | undefined> {
  const reserved = { ...wanted, spec: { ...wanted.spec, priorityClassName: DNS_PRIORITY_CLASS } };
  return host.create(PODS, reserved).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
    return undefined;
  });
}

async function refuse(pod: Pod, why: string, { sync, record }: PairIO): Promise<undefined> {
  record('Skip', why);
  await writeStatus(sync.api, pod, refusedStatus(pod, why));
}

function isOnItsWay({ kind, ...at }: Reference, sync: RunningSync): boolean {
  const objects = sync.watched('v1', kind);
  return objects?.tenantObject(at) !== undefined && objects.mirror(at) === undefined;
}

/** The pod would mount whatever has the claim's name on the host. */
function isOfEarlierClaim({ kind, ...at }: Reference, sync: RunningSync): boolean {
  const claims = kind === CLAIMS.kind ? sync.watched('v1', kind) : undefined;
  const madeFor = claims?.mirror(at)?.metadata.annotations?.[VIRTUAL_UID];
  return madeFor !== undefined && madeFor !== claims?.tenantObject(at)?.metadata.uid;
}

async function namespaceLabels(pod: Pod, { api }: RunningSync): Promise<NamespaceLabels | undefined> {
  if (!selectsNamespaces(pod)) return undefined;
  const namespaces = await api.list(NAMESPACES, { metadataOnly: true });
  return Object.fromEntries(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
}
