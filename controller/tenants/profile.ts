import type { ObjectMeta } from '../kube/objects/kube-object.ts';
import type { Controls, IsolationProfile, TenantCluster } from '../model/crds.ts';
import { effectiveControls } from '../model/effective-controls.ts';
import { modeInForce } from '../model/modes.ts';
import { COMPONENT_LABEL, PROFILE_PIN_LABEL, TEMPLATE_PIN_LABEL } from '../model/names.ts';
import { PROFILE_IN_FORCE } from './boundary/namespaces.ts';
import type { Stalled } from './result.ts';
import { stalled } from './result.ts';
import { defaultsOf } from './status/status.ts';
import { templateStateOf } from './templates/template-state.ts';

/** A namespace, and the TenantClusters in it. */
export interface TenantGroup {
  namespace: ObjectMeta;
  tenants: TenantCluster[];
}

export interface References {
  controllerNamespace: string;
  profile: IsolationProfile | undefined;
}

export function isReserved({ name, labels }: ObjectMeta, controllerNamespace: string): boolean {
  return name.startsWith('kube-') || name === controllerNamespace || labels?.[COMPONENT_LABEL] === 'control-plane';
}

/** The controls that a tenant runs under. It stalls if it may not run here, or not yet. */
export function controlsFor(tenant: TenantCluster, group: TenantGroup, references: References): Controls | Stalled {
  const { namespace } = group;
  const { profile } = references;
  const wanted = tenant.spec.isolationProfileRef.name;
  const pinned = namespace.labels?.[PROFILE_PIN_LABEL];
  if (isReserved(namespace, references.controllerNamespace)) {
    const message = `Namespace ${namespace.name} is reserved. Create the tenant in a namespace of its own.`;
    return stalled('ReservedNamespace', message);
  }
  if (namespace.deletionTimestamp) {
    return stalled('NamespaceTerminating', `Namespace ${namespace.name} is being deleted.`);
  }
  const template = namespace.labels?.[TEMPLATE_PIN_LABEL];
  if (template !== undefined && templateStateOf(tenant)?.template !== template) {
    const message = `The label ${TEMPLATE_PIN_LABEL} of namespace ${namespace.name} allows only tenants of the template "${template}". Set templateRef. If it is set, see that template's status.`;
    return stalled('TemplateNotAllowed', message);
  }
  if (pinned !== undefined && pinned !== wanted) {
    const message = `The label ${PROFILE_PIN_LABEL} of namespace ${namespace.name} allows only the profile "${pinned}".`;
    return stalled('ProfileNotAllowed', message);
  }
  if (!profile) {
    return stalled('ProfileNotFound', `There is no IsolationProfile "${wanted}". Create it, or name another.`);
  }
  const inForce = profileInForce(tenant, group);
  if (inForce !== wanted) {
    const message = `The tenants of namespace ${namespace.name} are under the profile "${inForce}". Name that, or use another namespace.`;
    return stalled('ProfileConflict', message);
  }
  return { maxDrainDelay: defaultsOf(tenant)?.maxDrainDelay, ...effectiveControls(profile.spec) };
}

/** A profile stays in force while any tenant names it. After that the oldest tenant chooses. */
function profileInForce(asking: TenantCluster, { namespace, tenants }: TenantGroup): string | undefined {
  const age = ({ metadata }: TenantCluster) => `${metadata.creationTimestamp} ${metadata.name}`;
  const named = tenants
    .filter((tenant) => tenant === asking || modeInForce(tenant))
    .toSorted((a, b) => (age(a) < age(b) ? -1 : 1))
    .map(({ spec }) => spec.isolationProfileRef.name);
  const current = named.find((name) => name === namespace.annotations?.[PROFILE_IN_FORCE]);
  return namespace.labels?.[PROFILE_PIN_LABEL] ?? current ?? named[0];
}
