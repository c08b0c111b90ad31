import type { Pod } from '../../../kube/core-types.ts';
import { namespaceOf } from '../../../kube/core-types.ts';
import type { KindRules } from '../../plan/kind-rules.ts';
import { defineKind } from '../scope.ts';
import { hasStarted } from './pod-status.ts';
import { reconcilePod } from './reconcile.ts';
import { DNS_NAMESPACE, isDnsPod } from './translate/name-resolution.ts';
import { translatePod } from './translate/pod.ts';

export const podKind: KindRules = defineKind<Pod>('v1', 'Pod', translatePod, {
  // One that has started stays synced even if it loses the label, or nothing would ever finish its deletion.
  includes: (pod) => isDnsPod(pod) || (namespaceOf(pod) === DNS_NAMESPACE && hasStarted(pod)) || undefined,
  needsHost: true,
  reconcile: reconcilePod,
});
