import type { Access } from '../../shared/records/access.ts';
import type { StaleField } from '../../shared/records/answers.ts';
import { quote, Refusal } from '../../shared/records/refusal.ts';
import { fittingShare, shorterLength } from '../../shared/records/reply-size.ts';
import { type StoredStale, splitSlot, utc } from '../../shared/records/slots.ts';
import type { StoreRefusal } from '../../shared/store/run-call.ts';

export function idempotencyMismatch(): Refusal {
  const advice = 'Use a new key for a new request, and the same request for a retry.';
  return new Refusal('IDEMPOTENCY_MISMATCH', `This idempotency key was used for another request. ${advice}`);
}

/** Says what the database refused, as far as the caller may know it, and what to do next. */
export function explainRefusal(outcome: StoreRefusal, access: Access, id: string): Refusal {
  const record = `record ${quote(id)} in the class ${quote(access.spec.name)}`;
  switch (outcome.refused) {
    case 'mismatch':
      return idempotencyMismatch();
    case 'missing': {
      const archive = access.spec.ttl?.archive ? ' If it has expired, read it with archived=true.' : '';
      return new Refusal('NOT_FOUND', `There is no ${record}. Check the id, or create it.${archive}`);
    }
    case 'cursor_expired': {
      const cause =
        'The cursor is over 7 days old, from before a restore, or of another class, so events may be missing.';
      return new Refusal(
        'CURSOR_EXPIRED',
        `${cause} List the records again, and follow from the list's history_cursor.`,
      );
    }
    case 'feed_unfinished': {
      const advice = 'Retry when the sweep has finished that, or start from a list or with cursor=now.';
      return new Refusal('UNAVAILABLE', `Events from before the upgrade are still being indexed. ${advice}`);
    }
    case 'exists':
      return new Refusal('ALREADY_EXISTS', `There is already a ${record}. Read it and work on it, or use another id.`);
    case 'conflict':
      return conflict(access, outcome.stale);
    case 'lease_lost': {
      const field = access.read.has(outcome.field) ? outcome.field : undefined;
      const task = field === undefined ? 'the task that guards this field' : `the task ${quote(field)}`;
      const advice = 'Nothing was changed. Stop this work; to go on, claim the task and read the record again.';
      return new Refusal('LEASE_LOST', `You do not hold a live lease on ${task} at this version. ${advice}`, { field });
    }
    case 'held': {
      const { owner, version } = outcome.lease;
      const until = utc(outcome.lease.expires_at ?? '');
      const message = `${owner} holds the task until ${until}. If that is you, renew it; otherwise do other work.`;
      return new Refusal('HELD', message, { owner, expires_at: until, version });
    }
    case 'done': {
      const { version } = outcome;
      const message = `The task is done: do other work. Only if it must be redone, reopen it with version ${version}.`;
      return new Refusal('DONE', message, { version });
    }
    case 'checkpoints': {
      const { missing } = outcome;
      const message = `It cannot be resolved until these roles have saved a checkpoint: ${missing.join(', ')}.`;
      return new Refusal('CHECKPOINT_REQUIRED', `${message} Nothing was written.`, { missing });
    }
  }
}

function conflict(access: Access, slots: StoredStale[]): Refusal {
  const byField = new Map<string, StaleField>();
  for (const { slot, version, body } of slots) {
    const field = splitSlot(slot).name;
    const content = body && access.read.has(field) && { value: body.value, by: body.by };
    byField.set(field, { field, version, ...content });
  }
  const stale = [...byField.values()];
  for (let kept = stale.length; fittingShare(JSON.stringify(stale), 2) < 1; ) {
    kept = shorterLength(kept);
    for (const field of stale.slice(kept)) delete field.value;
  }
  const moved = stale.map(({ field, version }) => `${quote(field)} is at version ${version}`).join(', ');
  const advice = 'Decide again with the values under "stale", then retry with those versions.';
  return new Refusal('CONFLICT', `Nothing was written: ${moved}, not the one you relied on. ${advice}`, { stale });
}
