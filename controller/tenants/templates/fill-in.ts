// What a template makes of a tenant's spec. The result is written to the TenantCluster, so the host's rules judge it
// as they do any edit, and no other code need know of templates.
import { isDeepStrictEqual } from 'node:util';
import { isLess } from '../../kube/objects/quantity.ts';
import { awaitsTemplate, distributionOf, type TenantCluster, type TenantTemplate } from '../../model/crds.ts';
import { minorOf, TAGS } from '../control-plane/versions.ts';
import { digest } from '../digest.ts';
import { defaultsOf } from '../status/status.ts';
import { type Fields, fieldsOf, isOpen, onlyFields, specOf } from './fields.ts';
import { openFieldsOf, templateStateOf } from './template-state.ts';

const REFERENCE = 'templateRef.name';
const DATASTORE = 'controlPlane.datastore.type';
const IMMUTABLE = ['controlPlane.distribution', DATASTORE, 'networking.podCIDR', 'networking.serviceCIDR'];
const REPLICAS = 'controlPlane.replicas';
const SIZE = 'controlPlane.storage.size';

export interface Filling {
  fields: Fields;
  /** See `TemplateState`. */
  supplied: Fields;
}

/** The manifests are no part of it, since they reach no tenant that exists. */
export function revisionOf({ spec }: TenantTemplate): string {
  return digest([spec.tenant, spec.open.toSorted()]);
}

/** The fields that a new tenant gives, although its template sets them. */
export function closedFields(tenant: TenantCluster, { spec }: TenantTemplate, defaults: Fields): string[] {
  return Object.entries(fieldsOf(tenant.spec))
    .filter(([path, value]) => path !== REFERENCE && !isOpen(path, spec.open) && value !== defaults[path])
    .map(([path]) => path);
}

export function fillIn(tenant: TenantCluster, { spec }: TenantTemplate, defaults: Fields): Filling {
  const present = fieldsOf(tenant.spec);
  const notChosen = templateStateOf(tenant)?.supplied ?? defaults;
  const declared = declaredPaths(tenant);
  const own = onlyFields(
    present,
    (path) =>
      isOpen(path, spec.open) && (declared.includes(path) || !isDeepStrictEqual(present[path], notChosen[path])),
  );
  // The host would put these back.
  const defaulted = onlyFields(present, (path) => present[path] === defaults[path]);
  const wanted = { ...defaulted, ...fieldsOf(spec.tenant), ...own, [REFERENCE]: present[REFERENCE] };
  const fields = awaitsTemplate(tenant) ? wanted : withinReach(tenant, withNothingDropped(tenant, wanted));
  return { fields, supplied: onlyFields(fields, (path) => path !== REFERENCE && !(path in own)) };
}

/** Admission refuses to drop a limit. So where the template is silent, a tenant keeps its own, or the default if that is lower. */
function withNothingDropped(tenant: TenantCluster, wanted: Fields): Fields {
  const present = fieldsOf(tenant.spec);
  const usual = fieldsOf({ resources: defaultsOf(tenant) ?? {} });
  const limits = onlyFields(present, (path) => path.startsWith('resources.') || present[path] === 'deny-by-default');
  const lower = onlyFields(usual, (path) => path in limits && isLess(String(usual[path]), String(limits[path])));
  return { ...limits, ...lower, ...wanted };
}

/** A tenant keeps what cannot change or fall, so that an edit of its template can always be taken back. */
function withinReach(tenant: TenantCluster, wanted: Fields): Fields {
  const present = fieldsOf(tenant.spec);
  const [from, to] = [minorOf(String(present.kubernetesVersion)), minorOf(String(wanted.kubernetesVersion))];
  const isLast = !(`v1.${from + 1}` in TAGS[distributionOf(tenant)]);
  return {
    ...onlyFields(wanted, (path) => !IMMUTABLE.includes(path)),
    ...onlyFields(present, (path) => IMMUTABLE.includes(path)),
    ...(to > from + 1 && { kubernetesVersion: `v1.${from + 1}` }),
    ...((to < from || (to > from && isLast)) && { kubernetesVersion: present.kubernetesVersion }),
    ...(present[DATASTORE] === 'sqlite' && { [REPLICAS]: present[REPLICAS] }),
    ...(isLess(String(wanted[SIZE]), String(present[SIZE])) && { [SIZE]: present[SIZE] }),
  };
}

/** A value that equals the default or the template's looks as if nobody chose it, but an apply records what it sent. */
function declaredPaths({ metadata }: TenantCluster): string[] {
  const { managedFields = [] } = metadata as { managedFields?: { operation?: string; fieldsV1?: object }[] };
  const serverSide = managedFields
    .filter(({ operation }) => operation === 'Apply')
    .flatMap(({ fieldsV1 = {} }) => Object.keys(fieldsOf(JSON.parse(JSON.stringify(fieldsV1).replaceAll('{}', '0')))))
    .map((path) => path.replaceAll('f:', ''));
  const clientSide = lastApplied(metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration']);
  return [...serverSide, ...clientSide].flatMap((path) => /^spec\.(.+)/.exec(path)?.[1] ?? []);
}

function lastApplied(text = '{}'): string[] {
  try {
    return Object.keys(fieldsOf(JSON.parse(text)));
  } catch {
    return [];
  }
}

/** What a team could have written for this tenant. */
export function ownSpec(tenant: TenantCluster): object {
  const [open, supplied] = [openFieldsOf(tenant), templateStateOf(tenant)?.supplied ?? {}];
  const present = fieldsOf(tenant.spec);
  const isChosen = (path: string) => isOpen(path, open) && !isDeepStrictEqual(present[path], supplied[path]);
  return specOf(onlyFields(present, (path) => path === REFERENCE || isChosen(path)));
}
