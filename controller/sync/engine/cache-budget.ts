import { type AnyObject, keyOf } from '../../kube/kube-object.ts';
import { SyncHalted } from './sync-halted.ts';

export const DEFAULT_CACHE_MIB = 64;

/** The share of one kind. */
export interface CacheAccount {
  hold(object: AnyObject): void;
  release(object: AnyObject): void;
}

/** All tenants share one process, so none may have it hold more than so much of its objects, measured as JSON. */
export function createCacheBudget(mib: number, halt: (error: SyncHalted) => void): () => CacheAccount {
  const message =
    `The tenant's objects of the synced kinds come to more than ${mib} MiB, which is all that the controller holds ` +
    'for one tenant. The sync has stopped, and the mirrors are untouched. Delete some, or raise --sync-cache-mib.';
  let total = 0;
  return () => {
    const sizes = new Map<string, number>();
    function release({ metadata }: AnyObject): void {
      total -= sizes.get(keyOf(metadata)) ?? 0;
      sizes.delete(keyOf(metadata));
    }
    return {
      release,
      hold(object) {
        release(object);
        const size = JSON.stringify(object).length;
        sizes.set(keyOf(object.metadata), size);
        total += size;
        if (total > mib * 2 ** 20) halt(new SyncHalted('TooMuchData', message, 30_000));
      },
    };
  };
}
