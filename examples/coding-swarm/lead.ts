import type { ClassClient } from 'slateplane-client';
import type { Changes } from './classes.ts';
import { ENDLESS } from './script.ts';

/** Cancels one change as soon as somebody starts on it. */
export async function lead(changes: ClassClient<Changes>, signal: AbortSignal): Promise<void> {
  for await (const { action } of changes.follow(ENDLESS, { field: 'build', signal })) {
    if (action !== 'claim') continue;
    await changes.cancel(ENDLESS, 'build', { evidence: 'Not this quarter.' });
    return;
  }
}
