import type { V1ObjectFieldSelector } from '@kubernetes/client-node';
import type { Pod } from '../../../../kube/objects/core-types.ts';
import { VIRTUAL_NAME, VIRTUAL_NAMESPACE } from '../../../../model/reverse-mapping.ts';
import { withKeys } from '../../../plan/crossing-metadata.ts';
import { hostLabelKey } from '../../metadata.ts';
import { shortHash, TranslationError } from '../../scope.ts';
import { MIRRORED } from '../start-gate.ts';

const FIELD_ANNOTATION_PREFIX = 'field.tenantplane.io/';

const SAME_ON_BOTH_SIDES = ['spec.nodeName', 'status.hostIP', 'status.hostIPs', 'status.podIP', 'status.podIPs'];

/**
 * Points a field reference at the tenant's value. Values that the mirror lacks are added to `annotations`, so that
 * the host's kubelet delivers them and keeps mounted files up to date.
 */
export function hostFieldRef(
  reference: V1ObjectFieldSelector,
  pod: Pod,
  annotations: Record<string, string>,
): V1ObjectFieldSelector {
  const path = reference.fieldPath;
  const at = (map: string, key: string) => ({ ...reference, fieldPath: `metadata.${map}['${key}']` });
  if (SAME_ON_BOTH_SIDES.includes(path)) return reference;
  if (path === 'metadata.name') return at('annotations', VIRTUAL_NAME);
  if (path === 'metadata.namespace') return at('annotations', VIRTUAL_NAMESPACE);
  const label = path.match(/^metadata\.labels\['(.+)'\]$/)?.[1];
  if (label) return at('labels', hostLabelKey(label));

  const key = `${FIELD_ANNOTATION_PREFIX}${shortHash(path)}`;
  annotations[key] = fieldValue(path, pod);
  return at('annotations', key);
}

function fieldValue(path: string, { metadata, spec }: Pod): string {
  if (path === 'metadata.uid') return metadata.uid ?? '';
  if (path === 'metadata.labels') return asLines(metadata.labels);
  if (path === 'metadata.annotations') return asLines(withKeys(metadata.annotations ?? {}, (key) => key !== MIRRORED));
  if (path === 'spec.serviceAccountName') return spec.serviceAccountName ?? 'default';
  const annotation = path.match(/^metadata\.annotations\['(.+)'\]$/)?.[1];
  if (annotation) return new Map(Object.entries(metadata.annotations ?? {})).get(annotation) ?? '';
  throw new TranslationError(`the field reference ${path} is not supported in a tenant`);
}

/** The kubelet's file format: one `key="value"` a line, sorted. */
function asLines(map: Record<string, string> = {}): string {
  return Object.keys(map)
    .sort()
    .map((key) => `${key}=${JSON.stringify(map[key])}`)
    .join('\n');
}
