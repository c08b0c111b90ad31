import { combined } from '../kube/loops/work-queue.ts';
import type { Pod } from '../kube/objects/core-types.ts';
import type { TenantCluster } from '../model/crds.ts';
import { modeInForce } from '../model/modes.ts';
import { API_PORT, controlPlaneNamespace, httpsUrl } from '../model/names.ts';
import type { SyncedTenant } from '../model/synced-tenant.ts';
import { networkLimits } from './boundary/network-policies.ts';
import type { ControlPlane } from './control-plane/control-plane.ts';
import { podsOf } from './control-plane/servers.ts';
import { trustOf } from './pki/pki.ts';
import type { Reconciler } from './reconciler.ts';
import type { TenantResult } from './result.ts';
import { rotateKeys } from './rotation/rotate.ts';
import { signingKeySet } from './rotation/stages.ts';
import { apiAddress } from './session/keep-identities.ts';
import { sleepState } from './sleep/sleep-state.ts';
import { finishWaking, whileWaking } from './sleep/wake-up.ts';
import { judgeHealth, latestBlockingWarning, observeServers, UPDATING } from './status/health.ts';
import { hasServed, readyReason } from './status/status.ts';

const UNREADY_POLL_MS = 10_000;

/** Finds out whether a control plane serves, and hands one that does to the sync. */
export async function serve(
  reconciler: Reconciler,
  tenant: TenantCluster,
  { controls, policy, podHold }: Pick<SyncedTenant, 'controls' | 'policy' | 'podHold'>,
  plane: ControlPlane,
): Promise<TenantResult> {
  const session = reconciler.sessions.of(tenant.metadata);
  const running = podsOf(reconciler, plane.apiServers.set).flatMap(runningProcess);
  const connection = session.connect(apiAddress(plane));
  const probe = connection.probe(running, plane.adminUser);
  warnOfReplicas(reconciler, tenant, plane);

  const { serviceCIDR, hostServiceCIDRs, hostRefusal, externalEndpoint } = plane;
  const apiProblem = probe.problem();
  const served = hasServed(tenant);
  const waking = apiProblem ? {} : await finishWaking(reconciler, tenant, plane, connection.api);
  const isAwake = sleepState(tenant) === 'Awake';
  if (served && isAwake) session.publishIdentities();
  // The status shows that a tenant has served before anything of it is on the host, since teardown goes by that.
  if (served && isAwake && (!apiProblem || session.state() === 'running')) {
    const apiService = { ip: plane.apiIP, port: API_PORT };
    const trusted = trustOf(plane.pki).authorities;
    const keys = {
      authorities: { serverCA: { cert: trusted('server-ca') }, clientCA: { cert: trusted('client-ca') } },
      signingKeySet: signingKeySet(plane.pki),
    };
    const place = { mode: modeInForce(tenant) ?? 'shared', privateNodes: plane.privateNodes };
    const wakesOnWork = Boolean(tenant.spec.sleep?.wakeOn?.length);
    const allowed = {
      controls,
      policy,
      podHold,
      networkLimits: networkLimits(tenant, controls, reconciler.installation),
      controllerNamespace: reconciler.installation.namespace,
    };
    session.run({ ...place, ...allowed, ...keys, wakesOnWork, serviceCIDR, hostServiceCIDRs, apiService });
  }

  const rotated = await rotateKeys(reconciler, tenant, { plane, connection, isUp: served && isAwake && !apiProblem });
  const timing = combined(plane.etcd, plane.apiServers, waking, rotated);
  const wasUpdating = readyReason(tenant) === UPDATING;
  const judge = (problem?: string) =>
    judgeHealth({
      servers: observeServers(reconciler, plane),
      apiProblem: problem,
      hostRefusal,
      isBehind: plane.isBehind,
      hasServed: served,
      wasUpdating,
    });
  // A new leader does not call a Ready tenant down before it has asked.
  if (!probe.isKnown() && judge().phase === 'Ready' && tenant.status?.phase === 'Ready')
    return { ...rotated, ...timing, endpoints: { externalEndpoint } };
  const { phase, reason, message } = waking.health ?? whileWaking(tenant, judge(apiProblem));
  const isReady = phase === 'Ready';
  const warning = isReady ? undefined : await latestBlockingWarning(reconciler, controlPlaneNamespace(tenant.metadata));
  const hasEndpoint = served || isReady || phase === 'Degraded';
  return {
    ...rotated,
    ...combined(timing, isReady ? {} : { requeueAfterMs: UNREADY_POLL_MS }),
    health: { phase, reason, message: [message, queuedRestart(plane), warning].filter(Boolean).join(' ') },
    endpoints: { externalEndpoint, ...(hasEndpoint && { endpoint: httpsUrl(plane.hostname) }) },
  };
}

function queuedRestart({ etcd, apiServers }: ControlPlane): string | undefined {
  if (etcd?.isQueued) return "A restart waits for all of etcd's members, and then for its turn.";
  return apiServers.isQueued ? "A restart waits for other tenants' to end." : undefined;
}

function runningProcess({ metadata, status }: Pod): string[] {
  const started = status?.containerStatuses?.[0]?.state?.running;
  return started ? [JSON.stringify([metadata.uid, started])] : [];
}

/** Once for each change of the spec. */
function warnOfReplicas({ recordEvent }: Reconciler, tenant: TenantCluster, { etcd }: ControlPlane): void {
  const { metadata, spec, status } = tenant;
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  if (!etcd || (ready?.observedGeneration === metadata.generation && status?.phase !== 'Pending')) return;
  const [replicas, size] = [spec.controlPlane.replicas, etcd.set.spec.replicas];
  if (replicas % 2 === 0) {
    const message = `replicas is ${replicas}, an even number. etcd needs an odd one for its quorum, and has ${size}.`;
    void recordEvent(tenant, { type: 'Warning', reason: 'EvenReplicas', message });
  }
  if (replicas > size) {
    const message = `replicas is ${replicas}, but etcd keeps the size of ${size} that it was created with, and survives the loss of ${(size - 1) / 2}.`;
    void recordEvent(tenant, { type: 'Warning', reason: 'EtcdSizeFixed', message });
  }
}
