export const DEFAULT_IMAGES = {
  k3s: 'rancher/k3s',
  etcd: 'registry.k8s.io/etcd:3.5.21-0',
  coredns: 'coredns/coredns:1.12.0',
} as const;

const K3S_TAGS: Record<string, string> = {
  'v1.28': 'v1.28.15-k3s1',
  'v1.29': 'v1.29.15-k3s1',
  'v1.30': 'v1.30.14-k3s2',
  'v1.31': 'v1.31.14-k3s1',
  'v1.32': 'v1.32.13-k3s1',
  'v1.33': 'v1.33.13-k3s2',
};

/** 33 for `v1.33` and `v1.33.4`. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/**
 * `setting` is a comma-separated list. `v1.33=IMAGE` serves that version, and a bare `IMAGE` all others.
 * An image with no tag or digest gets the release's usual tag, so that a mirror needs only its repository.
 */
export function k3sImageFor(version: string, setting: string = DEFAULT_IMAGES.k3s): string {
  const minor = `v1.${minorOf(version)}`;
  const images = parseK3sImages(setting);
  const image = images.get(minor) ?? images.get('') ?? DEFAULT_IMAGES.k3s;
  return /[:@][^/]*$/.test(image) ? image : `${image}:${K3S_TAGS[minor]}`;
}

/** By version; the empty key holds the image for all others. */
export function parseK3sImages(setting: string): Map<string, string> {
  return new Map(
    setting.split(',').map((entry) => {
      const [, version = '', image] = /^\s*(?:([^=]*)=)?([^\s=]+)\s*$/.exec(entry) ?? [];
      if (!image || (version && !Object.hasOwn(K3S_TAGS, version))) {
        throw new Error(
          `"${entry}" is neither IMAGE nor VERSION=IMAGE with a version of ${Object.keys(K3S_TAGS).join(', ')}.`,
        );
      }
      return [version, image];
    }),
  );
}
