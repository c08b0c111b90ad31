import type { ControllerStore } from '../runtime/controller-store.ts';
import { contestName } from './name-contest.ts';
import type { SharedContext } from './shared-context.ts';

/** Which objects have been refused their name. Once it has been read from the database it works without. */
export interface NameRegistry {
  /** Notes objects of one name that exist together. They contest it even if one is gone before `ownerOf` is asked. */
  witness(name: string, claimants: SharedContext[]): void;
  load(): Promise<void>;
  /** Refuses every other claimant, and gives the one that is left. It refuses no one before `load` has succeeded. */
  ownerOf(name: string, claimants: SharedContext[]): SharedContext | undefined;
  refuse(object: SharedContext): void;
  isRefused(object: SharedContext): boolean;
}

export function createNameRegistry(store: ControllerStore): NameRegistry {
  const refused = new Set<string>();
  const meetings = new Map<string, SharedContext[][]>();
  let loaded = false;

  function settle(claimants: SharedContext[]): SharedContext | undefined {
    const { owner, losers } = contestName(claimants, refused);
    if (loaded) for (const { metadata } of losers) refused.add(metadata.uid);
    return owner;
  }

  return {
    witness(name, claimants) {
      if (claimants.length > 1) meetings.set(name, [...(meetings.get(name) ?? []), claimants]);
    },
    async load() {
      if (loaded) return;
      const database = await store.open();
      for (const { uid } of await database`select uid from slateplane.refused_classes`) refused.add(uid);
      loaded = true;
    },
    ownerOf(name, claimants) {
      if (loaded) {
        for (const earlier of meetings.get(name) ?? []) settle(earlier);
        meetings.delete(name);
      }
      return settle(claimants);
    },
    refuse: ({ metadata }) => void refused.add(metadata.uid),
    isRefused: (object) => !contestName([object], refused).owner,
  };
}
