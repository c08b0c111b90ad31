import { readyCondition, type SharedContext } from './shared-context.ts';

/**
 * Objects of one name that existed at the same time contest it. The oldest wins, then the lowest namespace, whether
 * it is valid or not. One that was ever refused takes no part, so that deleting the owner promotes no one.
 */
export function contestName(
  claimants: readonly SharedContext[],
  refused: ReadonlySet<string>,
): { owner: SharedContext | undefined; losers: SharedContext[] } {
  const rank = ({ metadata }: SharedContext) => `${metadata.creationTimestamp} ${metadata.namespace}`;
  // A refusal is kept in the database and in the status, so that it survives the loss or restore of either.
  const [owner] = claimants
    .filter(
      (claimant) => !refused.has(claimant.metadata.uid) && readyCondition(claimant)?.reason !== 'DuplicateClassName',
    )
    .sort((one, other) => (rank(one) < rank(other) ? -1 : 1));
  return { owner, losers: claimants.filter((claimant) => claimant !== owner) };
}
