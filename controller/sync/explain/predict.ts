// What the sync would make of a name or a manifest, without a cluster.
import type { AnyObject } from '../../kube/kube-object.ts';
import type { Controls } from '../../model/crds.ts';
import { hostName, type TenantObjectName } from '../../model/host-name.ts';
import { reverseMapping } from '../../model/reverse-mapping.ts';
import { EXTENSIONS } from '../kinds/index.ts';
import type { Translation } from '../plan/kind-rules.ts';
import { findKindRules, refusalOf } from '../plan/refused-kinds.ts';
import { isIncluded, isSystemNamespace, NOT_SYNCED, translate } from '../plan/translate.ts';
import { namesKind } from './kind-names.ts';

const KNOWN_KINDS = [{ apiVersion: 'v1', kind: 'ConfigMap' }, ...EXTENSIONS.kinds];

export function predictMapping(object: TenantObjectName, hostNamespace: string, typedKind: string): object {
  const { kind = typedKind } = KNOWN_KINDS.find((type) => namesKind(typedKind, type)) ?? {};
  const { tenant, namespace, name } = object;
  return {
    tenant: { cluster: tenant, kind, namespace, name },
    host: { namespace: hostNamespace, name: hostName(object, kind), ...reverseMapping(object, kind) },
    ...(isSystemNamespace(namespace) && { note: NOT_SYNCED }),
  };
}

export function predictMirror(
  object: AnyObject & { apiVersion: string; kind: string },
  { tenant, hostNamespace, controls }: { tenant: string; hostNamespace: string; controls: Controls },
): Translation {
  const rules = findKindRules(EXTENSIONS.kinds, object);
  const refused = refusalOf({ ...object, direction: 'toHost' }, rules);
  if (refused) return { refused };
  if (!isIncluded(object, rules)) return { refused: NOT_SYNCED };
  const hostNameOf = (kind: string, namespace: string, name: string) => hostName({ tenant, namespace, name }, kind);
  return translate(object, rules, { tenant, hostNamespace, controls, hostNameOf });
}
