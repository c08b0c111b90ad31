import type { Controls } from '../../model/crds.ts';
import { isReservedKey, type ObjectLabels } from '../../model/reverse-mapping.ts';

/** Bookkeeping of the tenant's own tools and controllers, which nobody expects on the host. */
const BOOKKEEPING =
  /^(kubectl\.kubernetes\.io\/|meta\.helm\.sh\/|checksum\/|kubernetes\.io\/(description|change-cause)$)/;
// It holds a whole manifest, with a Secret's values, and would mislead `kubectl apply` on the other side.
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/**
 * The labels and annotations that go to the host. Any annotation with a domain may be one that a host controller
 * acts on, so it crosses only where the profile allows its prefix.
 */
export function crossingMetadata(
  { labels = {}, annotations = {} }: ObjectLabels,
  controls: Controls,
): { metadata: Required<ObjectLabels>; notices: string[] } {
  const crosses = (key: string) =>
    !isReservedKey(key) &&
    key !== LAST_APPLIED &&
    (!key.includes('/') || controls.allow.annotations.some((prefix) => key.startsWith(prefix)));
  const held = Object.keys(annotations).filter((key) => !crosses(key) && !isReservedKey(key) && !BOOKKEEPING.test(key));
  return {
    metadata: { labels: withKeys(labels, (key) => !isReservedKey(key)), annotations: withKeys(annotations, crosses) },
    notices: held.length
      ? [`Annotations left off the host's copy, as controls.allow.annotations lacks them: ${held.sort().join(', ')}.`]
      : [],
  };
}

/** The labels and annotations that an imported object starts with. */
export function importedMetadata({ labels = {}, annotations = {} }: ObjectLabels): Required<ObjectLabels> {
  const crosses = (key: string) => !isReservedKey(key) && key !== LAST_APPLIED;
  return { labels: withKeys(labels, crosses), annotations: withKeys(annotations, crosses) };
}

export function withKeys<T>(map: Record<string, T>, keep: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => keep(key)));
}
