// Checks the admission policies that infra/ installs beside the controller.

import { messageOf } from '../../../shared/message-of.ts';
import { discoverResource } from '../../kube/client/discovery.ts';
import { hasStatus } from '../../kube/client/kube-error.ts';
import { backoffDelay } from '../../kube/loops/backoff.ts';
import { type Informer, startInformer } from '../../kube/loops/informer.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import { startWorkQueue } from '../../kube/loops/work-queue.ts';
import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { ADMISSION_BINDINGS, ADMISSION_POLICIES, ROLE_BINDINGS } from '../../kube/objects/resources.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import { controllerBinding } from './namespaces.ts';

const HARDENING = 'slateplane-tenant-hardening';
const DEDICATED_NODES = 'slateplane-dedicated-nodes';
const SCOPE = 'slateplane-controller-scope';
/** They judge edits of tenants, templates, profiles and policies. */
const EDIT_GUARDS = [
  ...['known-keys', 'explicit-widening', 'deletion-protection', 'expiry'],
  ...['template-fields', 'template-creation', 'template-tenants', 'template-boundary', 'template-label'],
].map((name) => `slateplane-${name}`);
/** A changed policy takes about a second to count. */
const SETTLE_MS = 2000;
const RECHECK = { firstMs: 1000, maxMs: 600_000 };

type AdmissionPolicy = KubeObject & {
  spec: { failurePolicy?: string; policyName?: string; validationActions?: string[] };
};
type PolicyState = Omit<NewCondition, 'type'>;

const CONFINED: PolicyState = {
  status: 'True',
  reason: 'WritesConfined',
  message: `RBAC gives the controller no Secrets or pods in kube-system, and ${SCOPE} refused a dry run of its binding a role there.`,
};

export interface AdmissionChecks {
  /** AdmissionHardening and ControllerRBACScoped. */
  conditions(): NewCondition[];
}

export async function startAdmissionChecks(context: ControllerContext, onChange: () => void): Promise<AdmissionChecks> {
  const { host, signal, log, health } = context;
  let watches: Informer<AdmissionPolicy>[] | undefined;
  let conditions: NewCondition[] = [];
  let checksSinceChange = 0;

  async function startWatches(): Promise<Informer<AdmissionPolicy>[] | undefined> {
    if (!(await discoverResource(host, ADMISSION_POLICIES.apiVersion, ADMISSION_POLICIES.kind))) return undefined;
    const started = [ADMISSION_POLICIES, ADMISSION_BINDINGS].map((resource) => {
      const informer = startInformer<AdmissionPolicy>(host, resource, {
        signal,
        log,
        onChange({ object }) {
          if (!watches || ![HARDENING, DEDICATED_NODES, SCOPE, ...EDIT_GUARDS].includes(object.metadata.name)) return;
          checksSinceChange = 0;
          queue.addAfter('policies', SETTLE_MS);
        },
      });
      return health.track(`tenants/${resource.plural}`, informer, signal);
    });
    await Promise.all(started.map(({ listed }) => listed));
    return started;
  }

  function absence(name: string): PolicyState | undefined {
    if (!watches)
      return refuted('NotServed', 'The host has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30.');
    const [policy, binding] = watches.map((watch) => watch.get({ name })?.spec);
    if (!policy || binding?.policyName !== name) {
      return refuted(
        'PolicyNotInstalled',
        `ValidatingAdmissionPolicy ${name} or its binding is missing. Install slateplane's manifests again.`,
      );
    }
    if (policy.failurePolicy === 'Ignore' || !binding.validationActions?.includes('Deny')) {
      return refuted(
        'PolicyNotEnforced',
        `ValidatingAdmissionPolicy ${name} must have failurePolicy Fail, and its binding the action Deny.`,
      );
    }
  }

  /** RBAC lets the controller bind its role anywhere, so only the policy can refuse this. */
  async function tryToEscape(): Promise<PolicyState | undefined> {
    const binding = controllerBinding('kube-system', 'kube-system', context.namespace);
    const refusal = await host.create(ROLE_BINDINGS, binding, { dryRun: true }).then(
      () => undefined,
      (error) => {
        if (!hasStatus(error, 403, 409, 422)) throw error;
        return messageOf(error);
      },
    );
    return refusal?.includes(SCOPE)
      ? undefined
      : refuted(
          'WritesNotConfined',
          `${SCOPE} did not stop a dry run of a write in kube-system. Does the controller run as ServiceAccount ${context.namespace}/slateplane-controller?`,
        );
  }

  /** The policy covers only what the shipped roles grant across the cluster. */
  async function excessRight(): Promise<PolicyState | undefined> {
    for (const [verb, resource] of [
      ['get', 'secrets'],
      ['create', 'pods'],
    ]) {
      const { status } = await host.json<{ status: { allowed: boolean } }>({
        method: 'POST',
        path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
        body: { spec: { resourceAttributes: { verb, resource, namespace: 'kube-system' } } },
      });
      if (status.allowed) {
        return refuted(
          'RBACTooWide',
          `The controller may ${verb} ${resource} in kube-system. Run it with the shipped roles alone.`,
        );
      }
    }
  }

  async function check(): Promise<Required<Pick<Result, 'requeueAfterMs'>>> {
    watches ??= await startWatches();
    const hardening = [HARDENING, DEDICATED_NODES, ...EDIT_GUARDS].map(absence).find(Boolean) ?? {
      status: 'True',
      reason: 'PolicyEnforced',
      message:
        'The policies for pods and for edits are installed and bound with the action Deny, and the namespace has the labels that they read.',
    };
    const scope = absence(SCOPE) ?? (await tryToEscape()) ?? (await excessRight()) ?? CONFINED;
    const next = [
      { type: 'AdmissionHardening', ...hardening },
      { type: 'ControllerRBACScoped', ...scope },
    ];
    if (JSON.stringify(next) !== JSON.stringify(conditions)) onChange();
    conditions = next;
    checksSinceChange += 1;
    // RBAC is not watched, so even a good result is checked again.
    return { requeueAfterMs: scope === CONFINED ? RECHECK.maxMs : backoffDelay(checksSinceChange, RECHECK) };
  }

  const queue = startWorkQueue({ name: 'admission', reconcile: check, signal, log });
  queue.addAfter('policies', (await check()).requeueAfterMs);
  return { conditions: () => conditions };
}

function refuted(reason: string, message: string): PolicyState {
  return { status: 'False', reason, message };
}
