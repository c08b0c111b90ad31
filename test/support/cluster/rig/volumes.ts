// The cluster's volume provisioner: a directory for each claim, on the node that the scheduler chose.
// It is grown on request and removed with the claim. Local volumes honour fsGroup; hostPath ones do not.
import { mkdirSync, rmSync } from 'node:fs';
import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { call, follow, stateDir } from './api.ts';

const provisioner = 'slateplane.test/local';
const selectedNode = 'volume.kubernetes.io/selected-node';

const onDiskOf = (node: string, path: string) => `${stateDir}/machines/${node}${path}`;

async function serveClaim({ metadata = {}, spec, status }: V1PersistentVolumeClaim) {
  const { name, namespace, uid, annotations = {} } = metadata;
  if (annotations['volume.kubernetes.io/storage-provisioner'] !== provisioner) return;
  const volume = `pvc-${uid}`;
  const capacity = { storage: spec?.resources?.requests?.storage };
  if (!spec?.volumeName) {
    const path = `/var/lib/volumes/${volume}`;
    const node = annotations[selectedNode] ?? 'rig-node-1';
    mkdirSync(onDiskOf(node, path), { recursive: true });
    const thatNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
    await call('POST', 'api/v1/persistentvolumes', {
      metadata: { name: volume, annotations: { 'pv.kubernetes.io/provisioned-by': provisioner, [selectedNode]: node } },
      spec: {
        capacity,
        accessModes: spec?.accessModes,
        storageClassName: spec?.storageClassName,
        persistentVolumeReclaimPolicy: 'Delete',
        claimRef: { name, namespace, uid },
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [thatNode] } },
      },
    });
  } else if (status?.phase === 'Bound' && status.capacity?.storage !== capacity.storage) {
    await call('PATCH', `api/v1/persistentvolumes/${spec.volumeName}`, { spec: { capacity } });
    await call('PATCH', `api/v1/namespaces/${namespace}/persistentvolumeclaims/${name}/status`, {
      status: { capacity },
    });
  }
}

async function removeReleased({ metadata, spec, status }: V1PersistentVolume) {
  if (metadata?.annotations?.['pv.kubernetes.io/provisioned-by'] !== provisioner) return;
  if (status?.phase !== 'Released' || spec?.persistentVolumeReclaimPolicy !== 'Delete') return;
  rmSync(onDiskOf(metadata.annotations[selectedNode], spec.local.path), { recursive: true, force: true });
  await call('DELETE', `api/v1/persistentvolumes/${metadata.name}`);
}

await Promise.all([
  follow('api/v1/persistentvolumeclaims', { changed: serveClaim }),
  follow('api/v1/persistentvolumes', { changed: removeReleased }),
]);
