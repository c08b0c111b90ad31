// The cluster's volume provisioner: a directory for each claim, on the node that the scheduler chose.
// It is cloned or grown on request, and removed with the claim. Local volumes honour fsGroup; hostPath ones do not.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { call, follow, stateDir } from './api.ts';

/** The second has a name that a CSIDriver can have, for tests of cloning. */
const provisioners = ['slateplane.test/local', 'cloning.slateplane.test'];
const selectedNode = 'volume.kubernetes.io/selected-node';

const onDiskOf = (node: string, path: string) => `${stateDir}/machines/${node}${path}`;

const read = async (path: string) => JSON.parse(await text(await call('GET', path)));

async function copyClaim(namespace: string, name: string, target: string) {
  const claim = await read(`api/v1/namespaces/${namespace}/persistentvolumeclaims/${name}`);
  const { metadata, spec } = await read(`api/v1/persistentvolumes/${claim.spec.volumeName}`);
  execFileSync('cp', ['-a', `${onDiskOf(metadata.annotations[selectedNode], spec.local.path)}/.`, target]);
}

async function serveClaim({ metadata = {}, spec, status }: V1PersistentVolumeClaim) {
  const { name, namespace, uid, annotations = {} } = metadata;
  const provisioner = annotations['volume.kubernetes.io/storage-provisioner'];
  if (!provisioners.includes(provisioner)) return;
  const volume = `pvc-${uid}`;
  const capacity = { storage: spec?.resources?.requests?.storage };
  if (!spec?.volumeName) {
    const path = `/var/lib/volumes/${volume}`;
    const node = annotations[selectedNode] ?? 'rig-node-1';
    mkdirSync(onDiskOf(node, path), { recursive: true });
    if (spec?.dataSource) await copyClaim(namespace, spec.dataSource.name, onDiskOf(node, path));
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
  if (!provisioners.includes(metadata?.annotations?.['pv.kubernetes.io/provisioned-by'])) return;
  if (status?.phase !== 'Released' || spec?.persistentVolumeReclaimPolicy !== 'Delete') return;
  rmSync(onDiskOf(metadata.annotations[selectedNode], spec.local.path), { recursive: true, force: true });
  await call('DELETE', `api/v1/persistentvolumes/${metadata.name}`);
}

await Promise.all([
  follow('api/v1/persistentvolumeclaims', { changed: serveClaim }),
  follow('api/v1/persistentvolumes', { changed: removeReleased }),
]);
