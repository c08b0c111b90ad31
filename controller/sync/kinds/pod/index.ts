import type { Pod } from '../../../kube/core-types.ts';
import type { KindRules } from '../../plan/kind-rules.ts';
import { defineKind } from '../scope.ts';
import { reconcilePod } from './reconcile.ts';
import { isDnsPod } from './translate/name-resolution.ts';
import { translatePod } from './translate/pod.ts';

export const podKind: KindRules = defineKind<Pod>('v1', 'Pod', translatePod, {
  includes: (pod) => isDnsPod(pod) || undefined,
  reconcile: reconcilePod,
});
