import { isAllowed } from '../../kube/client/access.ts';
import { KubeError } from '../../kube/client/kube-error.ts';
import { type AnyObject, keyOf } from '../../kube/objects/kube-object.ts';
import { EVENTS } from '../../kube/objects/resources.ts';
import type { SyncDecision } from '../../model/crds.ts';
import { SYNC_DECISIONS } from '../../model/crds.ts';
import { isImported } from '../../model/reverse-mapping.ts';
import { describeRefusal } from '../decisions/describe-refusal.ts';
import { ACTIONS } from '../engine/execute.ts';
import { translate } from '../plan/translate.ts';
import { type InspectedPair, inspectPair, type PairQuestion } from './inspect-pair.ts';

const HISTORY_LINES = 10;

/** Why an object is or is not on the host, as labelled lines. */
export async function explainPair(question: PairQuestion): Promise<{ label: string; text: string }[]> {
  const { cluster, at } = question;
  const pair = await inspectPair(question);
  if ('notSynced' in pair)
    return [
      { label: 'Object', text: `${question.kind} ${keyOf(at)}` },
      { label: 'Why', text: pair.notSynced },
    ];

  const { policy, state, hostAt, plan } = pair;
  const conflicts = policy.direction === 'bidirectional' ? `, ${policy.conflictPolicy}` : '';
  const synced = cluster.status?.conditions?.find(({ type }) => type === 'Synced');
  const labelled = (label: string, texts: string[]) => texts.map((text) => ({ label, text }));
  return [
    {
      label: 'Object',
      text: `${pair.label} ${keyOf(at)} (${state.tenantObject ? 'in the tenant' : 'not in the tenant'})`,
    },
    { label: 'Mirror', text: `${keyOf(hostAt)} (${presence(pair)})` },
    { label: 'Policy', text: `${cluster.spec.syncPolicyRef.name} (${policy.direction}${conflicts})` },
    { label: 'Why', text: await verdict(pair, question) },
    ...labelled('Notice', plan.notices ?? []),
    ...labelled('Sync', synced?.status === 'True' ? [] : [synced?.message ?? 'It has not started.']),
    ...labelled('Decision', await decisionsAbout(pair, question)),
    ...labelled('Event', await warningsAbout(state.tenantObject, question)),
  ];
}

function presence({ state: { hostObject }, plan }: InspectedPair): string {
  if (!hostObject || (plan.step === 'skip' && plan.cause === 'NameTaken')) return 'not on the host';
  return isImported(hostObject.metadata) ? 'on the host, imported' : 'on the host';
}

async function verdict({ plan, state, policy, resource }: InspectedPair, { host }: PairQuestion): Promise<string> {
  if (plan.step === 'skip') return `Skipped: ${plan.reason}`;
  if (plan.step === 'delegate' && state.tenantObject) {
    if (state.hostObject) return "The tenant's object is mirrored.";
    const translation = translate(state.tenantObject, policy.rules, policy.context);
    if ('refused' in translation) return `Skipped: ${translation.refused}`;
    return 'The profile admits it, and it has no mirror yet. If the host has refused it, that is shown below.';
  }
  // One's own lack of rights says nothing about the controller's.
  if (plan.step === 'createMirror' && (await isAllowed(host, 'create', resource, policy.context.hostNamespace))) {
    const refusal = await host.create(resource, plan.object, { dryRun: true }).catch((error) => error);
    if (refusal instanceof KubeError && refusal.status !== 409) {
      return `Skipped: The host refuses it: ${describeRefusal(refusal)}`;
    }
  }
  const action = ACTIONS[plan.step];
  return action ? `${action} pending: ${plan.reason}` : plan.reason;
}

async function decisionsAbout({ label }: InspectedPair, { host, cluster, at }: PairQuestion): Promise<string[]> {
  const { entries = [] } = (await host.get<SyncDecision>(SYNC_DECISIONS, cluster.metadata))?.status ?? {};
  return entries
    .filter((one) => one.kind === label && one.tenantNamespace === at.namespace && one.tenantName === at.name)
    .slice(-HISTORY_LINES)
    .map(({ time, action, reason }) => `${time} ${action}: ${reason}`);
}

async function warningsAbout(object: AnyObject | undefined, { api, at }: PairQuestion): Promise<string[]> {
  if (!object) return [];
  const fieldSelector = `involvedObject.uid=${object.metadata.uid},type=Warning`;
  const events = await api.list(EVENTS, { namespace: at.namespace, fieldSelector });
  const lines = events.map((event) => `${event.lastTimestamp ?? event.eventTime} ${event.reason}: ${event.message}`);
  return lines.sort().slice(-HISTORY_LINES);
}
