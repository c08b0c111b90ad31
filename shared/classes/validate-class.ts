import { isMapping } from '../manifests/key-path.ts';
import type { ContextClass, Role } from './context-class.ts';
import type { Finding } from './findings.ts';
import { idPatternProblem } from './id-pattern.ts';
import { describe, type Findings, quote, SpecValue } from './spec-value.ts';
import { validateFields, validateStrength } from './validate/fields.ts';
import { validateSearchLanguage } from './validate/indexes.ts';
import { MOST_WEBHOOKS, validateNotify } from './validate/notify.ts';
import { validateRoles } from './validate/roles.ts';
import type { DeclaredFields } from './validate/rules.ts';
import { MOST_SCHEDULES, validateSchedules } from './validate/schedules.ts';

export const CLASS_GROUP = 'kslate.dev';
export const CLASS_API_VERSION = `${CLASS_GROUP}/v1alpha1`;
export const CLASS_KIND = 'SharedContext';
export const ACCEPT_ANNOTATION = `${CLASS_GROUP}/accept`;

export type ClassVerdict =
  /** `accept` is the code of an unsafe edit that the object's annotation lets through. */
  | { ok: true; contextClass: ContextClass; accept: string | undefined; warnings: Finding[] }
  | { ok: false; errors: Finding[]; warnings: Finding[] };

const METADATA_KEYS = [
  ...['name', 'namespace', 'labels', 'annotations', 'generateName', 'selfLink', 'uid', 'resourceVersion', 'generation'],
  ...['creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds', 'ownerReferences', 'finalizers'],
  'managedFields',
];
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const MOST_FIELDS = 5000;
/** Each "*" in a role is stored as the list of all fields. */
const MOST_FIELDS_TIMES_ROLES = 250_000;

export const SPEC_KEYS = {
  description: 'What the class is for. Callers and their models see it.',
  idPattern:
    "A pattern in Go's syntax (RE2) that the whole id of a new record must match. Default: any id without `/`.",
  searchLanguage:
    'The stemmer for search: `english` (the default), `simple` for none, or another that Postgres 15 has.',
  minIdentityStrength:
    'The weakest credential that may change a record: `pod-bound`, `sa-bound`, `issuer-declared` or `shared-secret` (the default).',
  fields: `The fields by name: at least one, and at most ${MOST_FIELDS}. Fields times roles may come to ${MOST_FIELDS_TIMES_ROLES}.`,
  roles: 'The roles by name. With none, nobody can use the class.',
  ttl: 'When records expire. Default: never.',
  schedules: `Up to ${MOST_SCHEDULES} schedules by name. Each creates a record at set times.`,
  notify: `A list of up to ${MOST_WEBHOOKS} webhooks.`,
  checkpoint: 'What roles must note down before a record is resolved.',
};

export const TTL_KEYS = {
  after: 'The duration after which a record expires.',
  onExpire: '`archive` keeps an expired record and its history readable. Default: both are deleted.',
  from: 'What `after` counts from: `creation` (the default) or `lastChange`.',
  keepArchive: 'The duration after which archived records are deleted. Default: never.',
};

export const CHECKPOINT_KEYS = {
  required: 'The roles that must have saved a checkpoint before the field `status` can become `resolved`.',
  sections: 'The sections that every checkpoint has. Default: any.',
};

/** Judges a whole SharedContext object, from a file or from the cluster. It never throws. */
export function validateClass(object: unknown): ClassVerdict {
  const findings: Findings = { errors: [], warnings: [] };
  const root = new SpecValue(object, [], findings);
  const contextClass = isMapping(object) ? readClass(root) : root.error(`must be a mapping, not ${describe(object)}`);
  const accept = root.at('metadata').at('annotations').at(ACCEPT_ANNOTATION).text()?.trim();
  if (!contextClass || findings.errors.length > 0) return { ok: false, ...findings };
  return { ok: true, contextClass, accept, warnings: findings.warnings };
}

function readClass(root: SpecValue): ContextClass | undefined {
  root.hasOnly(['apiVersion', 'kind', 'metadata', 'spec', 'status']);
  root.at('apiVersion').required(CLASS_API_VERSION).oneOf([CLASS_API_VERSION], 'a known version');
  root.at('kind').required(CLASS_KIND).oneOf([CLASS_KIND], 'a known kind');
  const { name, namespace } = validateMetadata(root.at('metadata'));

  const spec = root.at('spec').required();
  if (!spec.hasOnly(SPEC_KEYS) || !spec.present || !checkSize(spec)) return undefined;
  const idPattern = validateIdPattern(spec.at('idPattern'));
  const minIdentityStrength = validateStrength(spec.at('minIdentityStrength')) ?? 'shared-secret';
  const declared = validateFields(spec.at('fields'));
  const roles = validateRoles(spec.at('roles'), declared);
  const searchLanguage = validateSearchLanguage(spec.at('searchLanguage'), declared);
  const ttl = validateTtl(spec.at('ttl'));
  const checkpoint = validateCheckpoint(spec.at('checkpoint'), roles, declared);
  const notify = validateNotify(spec.at('notify'), declared);
  const described = spec.description();
  if (name === undefined) return undefined;
  const fields = [...declared.values()].filter((field) => field !== undefined);
  const optional = {
    ...described,
    ...(idPattern && { idPattern }),
    ...(searchLanguage && { searchLanguage }),
    ...(ttl && { ttl }),
    ...(notify.length > 0 && { notify }),
  };
  const contextClass = { name, namespace, minIdentityStrength, fields, roles, checkpoint, ...optional };
  const schedules = validateSchedules(spec.at('schedules'), contextClass, declared);
  return schedules.length > 0 ? { ...contextClass, schedules } : contextClass;
}

function checkSize(spec: SpecValue): boolean {
  const count = ({ value }: SpecValue): number => (isMapping(value) ? Object.keys(value).length : 0);
  const [fields, roles] = [count(spec.at('fields')), count(spec.at('roles'))];
  if (fields > MOST_FIELDS) spec.at('fields').error(`has more than ${MOST_FIELDS} fields`);
  else if (fields * roles > MOST_FIELDS_TIMES_ROLES) {
    spec.at('roles').error(`${roles} roles times ${fields} fields is more than ${MOST_FIELDS_TIMES_ROLES}`);
  } else return true;
  return false;
}

/** Names follow Kubernetes' rules, so that a file that loads can also be applied to a cluster. */
function validateMetadata(metadata: SpecValue): { name: string | undefined; namespace: string } {
  if (metadata.hasOnly(METADATA_KEYS)) metadata.at('name').required();
  const name = metadata.at('name').text();
  const namespace = metadata.at('namespace').text() || 'default';
  const ends = 'starting and ending with a letter or digit';
  if (name !== undefined && (name.length > 253 || !name.split('.').every((label) => DNS_LABEL.test(label)))) {
    metadata.at('name').error(`${quote(name)} must be at most 253 lower-case letters, digits, "-" and ".", ${ends}`);
  }
  if (namespace.length > 63 || !DNS_LABEL.test(namespace)) {
    metadata
      .at('namespace')
      .error(`${quote(namespace)} must be at most 63 lower-case letters, digits and "-", ${ends}`);
  }
  return { name, namespace };
}

function validateIdPattern(spec: SpecValue): string | undefined {
  const pattern = spec.text();
  if (pattern === undefined) return undefined;
  if (pattern === '') return spec.error('an empty pattern matches no id: remove the key to allow any id without "/"');
  const problem = idPatternProblem(pattern);
  return problem ? spec.error(problem) : pattern;
}

function validateTtl(ttl: SpecValue): ContextClass['ttl'] {
  ttl.hasOnly(TTL_KEYS);
  const after = ttl.at('after').duration();
  const archive = ttl.at('onExpire').oneOf(['archive'], 'an expiry action') !== undefined;
  const from = ttl.at('from').oneOf(['creation', 'lastChange'], 'a start of the time to live');
  const keepArchive = ttl.at('keepArchive').duration();
  for (const key of ['onExpire', 'from']) {
    if (ttl.at(key).present && !ttl.at('after').present) ttl.at(key).error('needs ttl.after');
  }
  if (keepArchive && !ttl.at('onExpire').present) ttl.at('keepArchive').error('needs ttl.onExpire: archive');
  if (!after) return undefined;
  return {
    after: after.text,
    seconds: after.seconds,
    archive,
    ...(from === 'lastChange' && { from }),
    ...(keepArchive && { keepArchiveSeconds: keepArchive.seconds }),
  };
}

function validateCheckpoint(checkpoint: SpecValue, roles: Role[], fields: DeclaredFields): ContextClass['checkpoint'] {
  checkpoint.hasOnly(CHECKPOINT_KEYS);
  const roleNames = roles.map((role) => role.name);
  const [requiredSpec, sectionsSpec] = [checkpoint.at('required'), checkpoint.at('sections')];
  const required = requiredSpec.items().flatMap((item) => item.oneOf(roleNames, 'a role') ?? []);
  if (required.length > 0 && !fields.has('status')) {
    requiredSpec.warn('has no effect: it guards "status" becoming "resolved", and there is no "status" field');
  }
  const sections = sectionsSpec.items().flatMap((item) => {
    const section = item.text();
    if (section !== undefined) item.checkName(section);
    return section ?? [];
  });
  return { required: [...new Set(required)], sections: [...new Set(sections)] };
}
