import type { ClassClient } from 'slateplane-client';
import type { Changes } from './classes.ts';
import { objectionTo } from './script.ts';

/** Approves each patch or sends it back. Either is one call, which commits whole or not at all. */
export function review(changes: ClassClient<Changes>, signal: AbortSignal): Promise<void> {
  return changes.work(
    'review',
    async (claim) => {
      const change = await claim.get();
      const premises = [{ field: 'patch', version: change.fields.patch.version }];
      const objection = objectionTo(change);
      if (objection) await claim.release({ writes: { feedback: objection }, premises, reopen: ['build'] });
      else await claim.release({ writes: { verdict: 'approved' }, premises, done: true });
    },
    { signal },
  );
}
