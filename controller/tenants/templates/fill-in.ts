// What a template makes of a tenant's spec. The result is written to the TenantCluster, so the host's rules judge it
// as they do any edit, and no other code need know of templates.
import { isDeepStrictEqual } from 'node:util';
import { isLess } from '../../kube/objects/quantity.ts';
import { awaitsTemplate, type TenantCluster, type TenantTemplate } from '../../model/crds.ts';
import { minorOf } from '../control-plane/versions.ts';
import { digest } from '../digest.ts';
import { type Fields, fieldsOf, isOpen, onlyFields, specOf } from './fields.ts';
import { openFieldsOf, templateStateOf } from './template-state.ts';

const REFERENCE = 'templateRef.name';
const IMMUTABLE = [
  'controlPlane.distribution',
  'controlPlane.datastore.type',
  'networking.podCIDR',
  'networking.serviceCIDR',
];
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
  const fields = awaitsTemplate(tenant) ? wanted : withinReach(present, wanted);
  return { fields, supplied: onlyFields(fields, (path) => path !== REFERENCE && !(path in own)) };
}

/** A tenant keeps what cannot change or fall, so that an edit of its template can always be taken back. */
function withinReach(present: Fields, wanted: Fields): Fields {
  const [from, to] = [minorOf(String(present.kubernetesVersion)), minorOf(String(wanted.kubernetesVersion))];
  return {
    ...onlyFields(wanted, (path) => !IMMUTABLE.includes(path)),
    ...onlyFields(present, (path) => IMMUTABLE.includes(path)),
    ...(to < from && { kubernetesVersion: present.kubernetesVersion }),
    ...(to > from + 1 && { kubernetesVersion: `v1.${from + 1}` }),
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
