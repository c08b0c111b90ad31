import type { V1DownwardAPIVolumeFile, V1Volume, V1VolumeProjection } from '@kubernetes/client-node';
import { referenceTo, refuseUnknownFields, renamed, TranslationError } from '../../scope.ts';
import type { PodScope } from './pod-scope.ts';
import { ROOT_CA_CONFIG_MAP, ROOT_CA_KEY, wantedToken } from './support-names.ts';

const VOLUME_TYPES = [
  'configMap',
  'secret',
  'projected',
  'downwardAPI',
  'emptyDir',
  'persistentVolumeClaim',
  'ephemeral',
  'image',
  'hostPath',
];
const PROJECTION_TYPES = ['configMap', 'secret', 'downwardAPI', 'serviceAccountToken'];

export function hostVolume(volume: V1Volume, scope: PodScope): V1Volume {
  const { name, configMap, secret, projected, downwardAPI, persistentVolumeClaim: claim } = volume;
  const path = `spec.volumes[${name}]`;
  refuseUnknownFields(volume, ['name', ...VOLUME_TYPES], path);
  if (volume.hostPath && scope.controls.blockHostPathVolumes) {
    throw new TranslationError(`${path} is a hostPath volume, which the isolation profile blocks`);
  }

  if (configMap?.name === ROOT_CA_CONFIG_MAP) {
    const { defaultMode, items } = configMap;
    return { name, secret: { secretName: scope.credentials, defaultMode, items: rootCAItems(items) } };
  }
  if (configMap) return { name, configMap: renamed('ConfigMap', configMap, scope) };
  if (secret) return { name, secret: { ...secret, secretName: referenceTo('Secret', secret.secretName ?? '', scope) } };
  if (downwardAPI) return { name, downwardAPI: { ...downwardAPI, items: hostFiles(downwardAPI.items, scope) } };
  if (claim)
    return {
      name,
      persistentVolumeClaim: { ...claim, claimName: referenceTo('PersistentVolumeClaim', claim.claimName, scope) },
    };
  // The tenant's controller manager makes this claim, and it is synced like any other.
  if (volume.ephemeral) {
    return {
      name,
      persistentVolumeClaim: { claimName: referenceTo('PersistentVolumeClaim', `${scope.podName}-${name}`, scope) },
    };
  }
  if (projected) {
    const sources = projected.sources?.map((source) => hostProjection(source, `${path}.projected`, scope));
    return { name, projected: { ...projected, sources } };
  }
  return volume;
}

function hostProjection(source: V1VolumeProjection, path: string, scope: PodScope): V1VolumeProjection {
  refuseUnknownFields(source, PROJECTION_TYPES, path);
  const { configMap, secret, downwardAPI, serviceAccountToken: token } = source;
  if (token) {
    // A kubelet hands a token's file to the pod's user, whatever the volume's mode. It does not do so for a Secret.
    const item = { key: wantedToken(token).key, path: token.path, mode: 0o644 };
    return { secret: { name: scope.credentials, items: [item] } };
  }
  if (configMap?.name === ROOT_CA_CONFIG_MAP) {
    return { secret: { name: scope.credentials, items: rootCAItems(configMap.items) } };
  }
  return {
    configMap: configMap && renamed('ConfigMap', configMap, scope),
    secret: secret && renamed('Secret', secret, scope),
    downwardAPI: downwardAPI && { items: hostFiles(downwardAPI.items, scope) },
  };
}

/** Always named items, since the same Secret holds tokens that this volume must not show. */
function rootCAItems<Item extends { key: string; path: string }>(items: Item[] = []) {
  const wanted = items.filter(({ key }) => key === ROOT_CA_KEY);
  return wanted.length > 0 ? wanted : [{ key: ROOT_CA_KEY, path: ROOT_CA_KEY }];
}

function hostFiles(files: V1DownwardAPIVolumeFile[] | undefined, scope: PodScope) {
  return files?.map((file) => (file.fieldRef ? { ...file, fieldRef: scope.fieldRef(file.fieldRef) } : file));
}
