import { parseDuration } from '../../duration.ts';
import { type Field, isPlainValue, type Limits, type TaskField } from '../context-class.ts';
import { describe, quote, type SpecValue } from '../spec-value.ts';
import { type DeclaredFields, fieldName } from './rules.ts';

const HIGHEST_LIMIT = 1_000_000_000;

export const LIMIT_KEYS = {
  groupBy:
    'For a task: an immutable string or integer field. Among tasks of one priority, the groups that it names take turns.',
  limits: 'For a task: bounds on all its claims, across all gateways.',
  groupLimits: 'For a task with `groupBy`: bounds on the claims of each group.',
};

export const BOUND_KEYS = {
  concurrency: 'The most leases that are live at once.',
  rate: 'The most claims in any span of the given length, as in `60/1m`.',
};

/** Adds the keys that share a task out among groups, and that bound its leases and claims. */
export function addTaskLimits(task: TaskField, spec: SpecValue, declared: DeclaredFields): void {
  const groupBy = validateGroupBy(spec.at('groupBy'), declared);
  const limits = validateLimits(spec.at('limits'));
  const groupLimits = validateLimits(spec.at('groupLimits'));
  if (groupBy !== undefined) task.groupBy = groupBy;
  if (limits) task.limits = limits;
  if (groupLimits) task.groupLimits = groupLimits;

  if (spec.at('groupLimits').present && !spec.at('groupBy').present) {
    spec.at('groupLimits').error('needs groupBy, which names the field that holds the group');
  }
  if ((groupLimits?.concurrency ?? 0) > (limits?.concurrency ?? Infinity)) {
    spec.at('groupLimits').at('concurrency').warn('has no effect: limits.concurrency is lower');
  }
}

function validateGroupBy(spec: SpecValue, declared: DeclaredFields): string | undefined {
  const isKey = (field: Field): boolean => isPlainValue(field) && ['string', 'integer'].includes(field.type);
  const name = fieldName(spec, declared, isKey, 'a string or integer field');
  const field = name === undefined ? undefined : declared.get(name);
  if (!field || 'immutable' in field) return name;
  return spec.error(`${quote(field.name)} needs "immutable: true", since a record cannot change its group`);
}

function validateLimits(spec: SpecValue): Limits | undefined {
  if (!spec.hasOnly(BOUND_KEYS) || !spec.present) return undefined;
  if (Object.values(spec.value as object).every((value) => value === null)) {
    return spec.error('needs concurrency, rate or both');
  }
  const concurrency = spec.at('concurrency').wholeNumber(HIGHEST_LIMIT);
  const rate = validateRate(spec.at('rate'));
  return { ...(concurrency && { concurrency }), ...(rate && { rate }) };
}

function validateRate(spec: SpecValue): Limits['rate'] {
  if (!spec.present) return undefined;
  const [, count, span] = (typeof spec.value === 'string' && /^(\d+) *\/ *(.+)$/.exec(spec.value)) || [];
  if (!count || !span) return spec.error(`must be claims/duration, as in "60/1m", not ${describe(spec.value)}`);
  const claims = Number(count);
  if (claims < 1 || claims > HIGHEST_LIMIT) return spec.error(`must allow from 1 to ${HIGHEST_LIMIT} claims`);
  const duration = parseDuration(span);
  if (duration.ok) return { claims, seconds: duration.seconds };
  const lacksNumber = /^[a-z]+$/.test(span) && parseDuration(`1${span}`).ok;
  return spec.error(lacksNumber ? `the duration needs a number: write "${claims}/1${span}"` : duration.problem);
}
