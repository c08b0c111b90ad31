import type { Access } from '../../../shared/records/access.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { type StoredStale, splitSlot, utc } from '../../../shared/records/slots.ts';
import type { Blocker, StaleField } from '../../../shared/records/views/answers.ts';
import { mayReadMaximum } from '../../../shared/records/views/record-view.ts';
import { fittingShare, shorterLength } from '../../../shared/records/views/reply-size.ts';
import { visibleBlockers } from '../../../shared/records/views/task-view.ts';
import { outOfReach } from '../../../shared/records/writing/plan-creation.ts';
import type { StoreRefusal } from '../../../shared/store/calls/outcome.ts';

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
        'The cursor is over 7 days old, of another class, or from before a restore or a redaction of ids, so events may be missing.';
      return new Refusal(
        'CURSOR_EXPIRED',
        `${cause} List the records again, and follow from the list's history_cursor.`,
      );
    }
    case 'history_lost': {
      const cause = 'This database never gave out that version, or has lost it in a restore.';
      return new Refusal('CURSOR_EXPIRED', `${cause} Read the record's history again, without a cursor.`);
    }
    case 'feed_unfinished': {
      const advice = 'Retry when the sweep has finished that, or start from a list or with cursor=now.';
      return new Refusal('UNAVAILABLE', `Events from before the upgrade are still being indexed. ${advice}`);
    }
    case 'index_unfinished': {
      const cause = 'The records that are older than an index which this list needs are still being indexed';
      return new Refusal('UNAVAILABLE', `${cause}, so it would miss some. Retry later.`);
    }
    case 'queue_busy': {
      const cause = 'A task may be ready, but its record stays locked, or the queue is still catching up';
      return new Refusal('UNAVAILABLE', `${cause}. Nothing was claimed; retry.`);
    }
    case 'upload_lost':
      return new Refusal('UNAVAILABLE', 'The database lacks part of the upload. Nothing was written; send it again.');
    case 'search_outdated':
      return new Refusal('CURSOR_EXPIRED', 'Too many records have come to match since the first page. Search again.');
    case 'out_of_reach':
      return outOfReach(access);
    case 'unseen_dependency': {
      const problem = `names ${quote(outcome.id)}, but there is no such record among yours. Create it first.`;
      return new Refusal('INVALID_VALUE', `${outcome.path} ${problem} Nothing was written.`, { path: outcome.path });
    }
    case 'other_budget': {
      const problem = "names a class whose upstream calls are not charged to this tree's own counter";
      return new Refusal('FORBIDDEN', `${outcome.path} ${problem}, so a lease token cannot make such a child.`, {
        path: outcome.path,
      });
    }
    case 'other_family': {
      const rule = "A lease token's children may depend only on each other";
      return new Refusal('FORBIDDEN', `${rule}, but ${outcome.path} names another record.`, { path: outcome.path });
    }
    case 'exists':
      return new Refusal('ALREADY_EXISTS', `There is already a ${record}. Read it and work on it, or use another id.`);
    case 'conflict':
      return conflict(access, outcome.stale);
    case 'lease_lost':
      return leaseLost(access, outcome);
    case 'held': {
      if (!access.read.has(outcome.field)) return new Refusal('HELD', 'A task of the record is held. Try again later.');
      const { field, lease } = outcome;
      const until = utc(lease.expires_at ?? '');
      const message = `${lease.owner} holds the task ${quote(field)} until ${until}. Do other work, or try again after that.`;
      return new Refusal('HELD', message, { field, owner: lease.owner, expires_at: until, version: lease.version });
    }
    case 'closed': {
      const { state, version, cause } = outcome;
      const failure = cause === 'deadline' ? 'has missed its deadline' : 'has failed too often';
      const what = state === 'failed' ? failure : 'was cancelled';
      return new Refusal('CLOSED', `The task ${what}, and is closed until it is reopened. Do other work.`, {
        state,
        version,
      });
    }
    case 'past_deadline': {
      const message = `The deadline of the task ${quote(outcome.field)} is past. Write a later one, or unset it, and then reopen it.`;
      return new Refusal('CLOSED', message, { field: outcome.field });
    }
    case 'too_early': {
      const time = utc(outcome.available_at);
      return new Refusal('BLOCKED', `The task may not start before ${time}. Do other work.`, {
        waiting_for: [],
        available_at: time,
      });
    }
    case 'paused':
      return new Refusal('LIMITED', 'The task is paused, so nothing can be claimed until it is resumed.', {
        paused: true,
      });
    case 'limited': {
      const advice = 'Try again later, or use claim-next with wait, which hears when a place is free.';
      return new Refusal('LIMITED', `The task's limits allow no further claim just now. ${advice}`);
    }
    case 'limit_reached':
      return limitReached(access, outcome);
    case 'blocked':
      return blocked(visibleBlockers(access, outcome.field, outcome.waiting_for));
    case 'waiting':
      return new Refusal('BLOCKED', 'The task is waiting, and turns ready by itself. Do other work.', {
        state: 'waiting',
        waiting_for: [],
      });
    case 'orphan': {
      const advice = 'Reopen that task with resume, which resumes its children.';
      return new Refusal('CLOSED', `The record is a child, and the task that it works for is over. ${advice}`);
    }
    case 'steps_too_large': {
      const advice = 'Save less in each, write large results to fields, or split the job into children.';
      return new Refusal('TOO_LARGE', `A task's steps may have 3 MB together. Nothing was saved. ${advice}`);
    }
    case 'tree_too_deep':
      return new Refusal('TOO_LARGE', 'A tree of children has at most 16 levels. Nothing was created.');
    case 'tree_too_large':
      return new Refusal('TOO_LARGE', 'A tree of children has at most 100,000 records. Nothing was created.');
    case 'not_inherited': {
      const field = splitSlot(outcome.slot).name;
      const problem = `A child takes its parent's value of ${quote(field)}, and this one gives another, or its enum lacks that.`;
      return new Refusal('INVALID_VALUE', `${problem} Nothing was created.`, { field });
    }
    case 'circle':
      return circle(access, outcome);
    case 'too_large':
      return new Refusal('TOO_LARGE', 'The answers are larger than one reply may be. Nothing was done; read less.');
    case 'done': {
      const { version } = outcome;
      const message = `The task is done: do other work. Only if it must be redone, reopen it with version ${version}.`;
      return new Refusal('DONE', message, { version });
    }
    case 'unapproved': {
      const message = `This value relies on ${outcome.missing.map(quote).join(', ')}, which must be set first. Nothing was written.`;
      return new Refusal('BLOCKED', message, { waiting_for: outcome.missing.map((field) => ({ field })) });
    }
    case 'checkpoints': {
      const { missing } = outcome;
      const message = `It cannot be resolved until these roles have saved a checkpoint: ${missing.join(', ')}.`;
      return new Refusal('CHECKPOINT_REQUIRED', `${message} Nothing was written.`, { missing });
    }
  }
}

/** A refusal of one of a call's children, as that of the call. */
export function forChild({ code, message, details }: Refusal, index: number): Refusal {
  const path = `children[${index}]${details.path === undefined ? '' : `.${details.path}`}`;
  return new Refusal(code, `children[${index}]: ${message}`, { ...details, path });
}

type RefusalOf<Reason> = Extract<StoreRefusal, { refused: Reason }>;

function leaseLost(access: Access, outcome: RefusalOf<'lease_lost'>): Refusal {
  const field = outcome.field !== null && access.read.has(outcome.field) ? outcome.field : undefined;
  const task = field === undefined ? 'the task that guards this field' : `the task ${quote(field)}`;
  if (field !== undefined && outcome.cancellation) {
    const { by, evidence } = outcome.cancellation;
    const why = evidence ? `: ${quote(evidence)}` : '';
    const message = `The task ${quote(field)} was cancelled by ${by}${why}. Nothing was changed. Stop this work.`;
    return new Refusal('LEASE_LOST', message, { field, state: 'cancelled', by, evidence: evidence ?? undefined });
  }
  if (field !== undefined && (outcome.cause || outcome.is_blocked || outcome.is_waiting)) {
    const what = outcome.cause
      ? `has reached its ${outcome.cause}`
      : `is ${outcome.is_blocked ? 'blocked' : 'waiting'} now`;
    const message = `You hold no lease on ${task}, which ${what}. Nothing was changed. Stop this work.`;
    return new Refusal('LEASE_LOST', message, { field });
  }
  const advice =
    'Nothing was changed. If you gave another version than your own claim did, give that one. ' +
    'Otherwise stop this work; to go on, claim the task and read the record again.';
  const cause = `You do not hold a live lease on ${task}, which this change needs: it has ended, or was never yours.`;
  return new Refusal('LEASE_LOST', `${cause} ${advice}`, { field });
}

function limitReached(access: Access, { slot, value, max }: RefusalOf<'limit_reached'>): Refusal {
  const field = splitSlot(slot).name;
  const counter = access.fields.get(field);
  const isTold = counter?.mode === 'counter' && mayReadMaximum(access, counter) && max !== null;
  const cause = `The add would take the counter ${quote(field)} past its maximum${isTold ? `: it is at ${value} of ${max}` : ''}.`;
  const advice = 'Nothing was changed. Stop spending, or have the maximum raised.';
  return new Refusal('LIMIT_REACHED', `${cause} ${advice}`, { field, ...(isTold && { value, max }) });
}

function blocked(blockers: Blocker[]): Refusal {
  const named = blockers
    .slice(0, 5)
    .map(({ id, task, field, state }) => `${quote(id ?? task ?? field ?? '')} (${state ?? 'a field'})`);
  const more = blockers.length > named.length ? ` and ${blockers.length - named.length} more` : '';
  const what = named.length > 0 ? named.join(', ') + more : 'other work';
  return new Refusal('BLOCKED', `The task waits for ${what}. Do other work.`, { waiting_for: blockers });
}

function circle(access: Access, { slot, path, circle: ids }: RefusalOf<'circle'>): Refusal {
  if (!ids) {
    const problem = 'has over 100,000 links of dependency both below and above it, too many to check for a circle';
    return new Refusal('INVALID_VALUE', `${path} ${problem}. Nothing was written.`, { path });
  }
  // The ids on the way are other records' values of this field.
  const steps = access.read.has(splitSlot(slot).name) ? ids.map(quote) : [];
  const shown = steps.length > 20 ? [...steps.slice(0, 10), '…', ...steps.slice(-10)] : steps;
  const way = shown.length > 0 ? `: ${shown.join(' -> ')}` : '';
  return new Refusal('INVALID_VALUE', `${path} would close a circle of dependencies${way}. Nothing was written.`, {
    path,
  });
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
  const advice =
    'Decide again with the values under "stale", then retry with those versions. ' +
    'A versioned field that is set always needs its expected_version.';
  return new Refusal('CONFLICT', `Nothing was written: ${moved}, not the one you relied on. ${advice}`, { stale });
}
