import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../../kube/kube-object.ts';
import { STORAGE_CLASSES } from '../../../kube/resources.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../../model/reverse-mapping.ts';
import type { RunningSync } from '../../plan/kind-rules.ts';

const IS_DEFAULT = 'storageclass.kubernetes.io/is-default-class';

interface StorageClass extends KubeObject {
  provisioner: string;
  reclaimPolicy?: string;
  volumeBindingMode?: string;
  allowVolumeExpansion?: boolean;
}

/** Shows the host's classes in the tenant, whose API lets a claim grow only if it knows a class that allows it. */
export async function showStorageClasses({ api, host }: RunningSync): Promise<void> {
  const [hosts, own] = await Promise.all([host, api].map((client) => client.list<StorageClass>(STORAGE_CLASSES)));
  const missing = new Map(hosts?.map((storageClass) => [storageClass.metadata.name, shown(storageClass)]));
  for (const existing of own ?? []) {
    const { name, uid, labels } = existing.metadata;
    const isTenants = labels?.[MANAGED_BY_LABEL] !== MANAGER;
    if (isTenants || isDeepStrictEqual(shown(existing), missing.get(name))) missing.delete(name);
    // Most of a class is immutable.
    else await api.delete(STORAGE_CLASSES, { name }, { uid });
  }
  for (const storageClass of missing.values()) await api.create(STORAGE_CLASSES, storageClass);
}

/** Without parameters, which name the host's keys and Secrets. */
function shown(storageClass: StorageClass): StorageClass {
  const { metadata, provisioner, reclaimPolicy, volumeBindingMode, allowVolumeExpansion } = storageClass;
  const annotations = { [IS_DEFAULT]: metadata.annotations?.[IS_DEFAULT] ?? 'false' };
  return {
    metadata: { name: metadata.name, labels: { [MANAGED_BY_LABEL]: MANAGER }, annotations },
    provisioner,
    reclaimPolicy,
    volumeBindingMode,
    allowVolumeExpansion,
  };
}
