import { messageOf } from '../../../shared/message-of.ts';
import { hasStatus, KubeError } from '../../kube/client/kube-error.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import { combined, Throttled } from '../../kube/loops/work-queue.ts';
import type { AnyObject } from '../../kube/objects/kube-object.ts';
import { describeRefusal } from '../decisions/describe-refusal.ts';
import { contentOf, hashOf, isSameJson } from '../plan/content.ts';
import type { PairIO, PairResult } from '../plan/kind-rules.ts';
import type { PairPlan, PairPolicy } from '../plan/pair.ts';
import { planPair } from '../plan/plan.ts';
import { ioOf, type PairAttempt, type PairWork, record, skip, warn } from './attempt.ts';
import { ACTIONS, copyStatus, execute, noteAgreement, setFinalizers } from './execute.ts';
import { afterWrite, delayOf, fingerprintOf } from './repeated-writes.ts';
import { withHostnames } from './reserve-hostnames.ts';

const ROUTINE_RACES = 5;
const DISPLACED_POLL_MS = 10_000;
/** Other tenants' objects are not watched. */
const HOSTNAME_POLL_MS = 30_000;

/** Converges one pair. `acted` says whether that took a write. */
export async function reconcilePair(work: PairWork): Promise<PairResult & { acted?: boolean }> {
  const { kind, at, notes } = work;
  const attempt: PairAttempt = { ...work, state: kind.cached(at) };
  try {
    await work.datastore.verifyIfInvalidated();
    const result = await converge(attempt, kind.policy);
    if (!attempt.skipped) {
      notes.skip = undefined;
      work.decisions.forgetSkip(kind.label, at);
    }
    notes.failure = undefined;
    notes.races = undefined;
    return { ...result, acted: attempt.acted };
  } catch (error) {
    if (error instanceof Throttled) return { requeueAfterMs: error.ms, acted: attempt.acted };
    const problem = error instanceof KubeError ? describeRefusal(error) : messageOf(error);
    if (hasStatus(error, 400, 403, 413, 422) || (hasStatus(error, 404) && attempt.plan?.step === 'createInTenant')) {
      const reason = error.status === 404 ? `it has no namespace ${at.namespace}` : problem;
      skip(attempt, 'WriteRefused', `The ${attempt.writingTo ?? 'host'} refused it: ${reason}`);
    } else if (hasStatus(error, 404, 409) && (notes.races ?? 0) < ROUTINE_RACES) {
      // A side changed under the write. Its watch is about to say so.
      notes.races = (notes.races ?? 0) + 1;
      return { requeueAfterMs: 50 * 2 ** notes.races };
    } else notes.failure = problem;
    return { failure: problem };
  } finally {
    if (attempt.warned) await work.decisions.warned();
  }
}

async function converge(attempt: PairAttempt, policy: PairPolicy): Promise<PairResult> {
  const { kind, at } = attempt;
  const plan = await decide(attempt, policy);
  const { tenantObject } = attempt.state;
  attempt.plan = plan;
  for (const notice of plan.notices ?? []) warn(attempt, notice);
  const result = await carryOut(attempt, plan);
  const displaced = await removeDisplacedMirror(attempt);
  if (!tenantObject && kind.policy.direction === 'bidirectional') {
    attempt.decisions.log?.converged(kind.hostNameOf(at), kind.label);
  }
  return { ...result, ...combined(result, displaced) };
}

async function carryOut(attempt: PairAttempt, plan: PairPlan): Promise<PairResult | undefined> {
  const { kind, at, sync, state } = attempt;
  const { tenantObject } = state;
  if (plan.step === 'skip') skip(attempt, plan.cause, plan.reason);
  else if (plan.step === 'delegate' && tenantObject) {
    return kind.policy.rules?.reconcile?.({ tenantObject, mirror: kind.mirror(at) }, ioFor(attempt));
  } else if (plan.step === 'agreed') await afterAgreement(attempt);
  else if (plan.step === 'noteAgreement') await noteAgreement(state, kind, sync);
  else if (plan.step === 'setFinalizers' && tenantObject) {
    attempt.writingTo = 'tenant';
    await setFinalizers(sync.api, kind.tenantResource, tenantObject, plan.finalizers);
  } else if (plan.step !== 'none') return write(attempt, plan);
}

/**
 * The caches lag, each by its own amount, and even behind the sync's own writes. They are enough to find that
 * nothing is to be done, or to make a missing mirror. Whatever overwrites or deletes is planned from fresh reads.
 */
async function decide(attempt: PairAttempt, policy: PairPolicy): Promise<PairPlan> {
  const { kind, at } = attempt;
  attempt.state = kind.cached(at);
  const guess = planPair(attempt.state, policy);
  const isConflict = guess.step === 'skip' && guess.cause === 'Conflict';
  const overwrites = guess.step === 'noteAgreement' || (guess.step in ACTIONS && guess.step !== 'createMirror');
  if (!isConflict && !overwrites) return guess;

  attempt.state = await kind.read(at);
  const plan = planPair(attempt.state, policy);
  // That a side has gone is for its watch to say: a kind that is no longer served gives a 404 too, and a mirror must
  // not be made under the name of an import that has just been withdrawn.
  const needsWatch = plan.step === 'deleteMirror' || plan.step === 'createMirror' || plan.step === 'delegate';
  if (needsWatch && plan.step !== guess.step) return { step: 'none', reason: 'The watches have yet to catch up.' };
  if (plan.step === 'deleteMirror') await attempt.datastore.verify();
  return plan;
}

async function write(attempt: PairAttempt, plan: PairPlan): Promise<PairResult | undefined> {
  const { kind, sync, notes, state } = attempt;
  const side = plan.step.endsWith('InTenant') ? 'tenant' : 'host';
  const source = side === 'host' ? state.tenantObject : state.hostObject;
  const fingerprint = source && plan.step !== 'deleteMirror' ? fingerprintOf(source) : '';
  const last = notes.lastWrites?.[side];
  const delay = delayOf(fingerprint, last, performance.now());
  if (delay > 0) return { requeueAfterMs: delay };

  attempt.writingTo = side;
  const send = () => execute(plan, state, kind, sync);
  const outcome =
    side === 'host' && 'object' in plan
      ? await withHostnames({ wanted: plan.object, mirror: state.hostObject }, sync, send)
      : { written: await send() };
  if ('taken' in outcome) {
    skip(attempt, 'NameTaken', `Someone else on the host serves the host name ${outcome.taken}.`);
    return { wasRefused: true, requeueAfterMs: HOSTNAME_POLL_MS };
  }
  const after = outcome.written;
  attempt.writingTo = undefined;
  if (fingerprint) notes.lastWrites = { ...notes.lastWrites, [side]: afterWrite(fingerprint, last, performance.now()) };
  record(attempt, ACTIONS[plan.step] ?? 'Update', plan.reason);
  // A write to the host carries its baseline, which holds unless the host changed what it was given.
  const stored = side === 'host' && after.hostObject;
  const isNoted = stored && 'object' in plan && isSameJson(contentOf(stored), contentOf(plan.object));
  if (!isNoted) await noteAgreement(after, kind, sync);
}

async function afterAgreement(attempt: PairAttempt): Promise<void> {
  const { kind, notes, state } = attempt;
  const { tenantObject, hostObject: mirror } = state;
  if (!tenantObject || !mirror) return;
  if (kind.policy.direction === 'bidirectional') {
    attempt.decisions.log?.converged(mirror.metadata.name, kind.label, {
      tenantResourceVersion: tenantObject.metadata.resourceVersion,
      hostResourceVersion: mirror.metadata.resourceVersion,
    });
  }
  const { rules } = kind.policy;
  if (rules?.afterSync) return rules.afterSync({ tenantObject, mirror }, ioFor(attempt));
  // Each status is copied once, so that a controller in the tenant that writes its own is not fought.
  const status = mirror.status ? hashOf(mirror.status) : undefined;
  attempt.writingTo = 'tenant';
  if (status && status !== notes.status) await copyStatus({ tenantObject, mirror }, kind, attempt.sync);
  notes.status = status;
}

async function removeDisplacedMirror(attempt: PairAttempt): Promise<Result | undefined> {
  const { kind, at, sync } = attempt;
  const { metadata } = (kind.policy.direction !== 'toHost' && kind.displacedMirror(at)) || {};
  if (!metadata || metadata.deletionTimestamp) return;
  if (kind.policy.rules?.holdsData) {
    warn(attempt, `An import has taken this name. The host keeps the earlier data as ${metadata.name}.`);
    return;
  }
  // A running pod cannot be pointed at another name.
  const pods = sync.watched('v1', 'Pod');
  await pods?.listed;
  const refersToIt = (pod: AnyObject) =>
    JSON.stringify(pods?.mirror(pod.metadata)?.spec ?? {}).includes(`"${metadata.name}"`);
  if (pods?.tenantObjects().some(refersToIt)) return { requeueAfterMs: DISPLACED_POLL_MS };
  const { uid, resourceVersion } = metadata;
  await sync.host.delete(kind.hostResource, metadata, { uid, resourceVersion });
  record(attempt, 'Delete', `An import has taken the place of the mirror ${metadata.name}.`);
}

function ioFor(attempt: PairAttempt): PairIO {
  const { policy } = attempt.kind;
  return ioOf(attempt, (translate = policy.rules?.translate) => {
    const rules = policy.rules && { ...policy.rules, translate, reconcile: undefined };
    return converge(attempt, { ...policy, rules });
  });
}
