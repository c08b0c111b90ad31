import { messageOf } from '../../message-of.ts';
import { LIMITS } from '../../records/limits.ts';
import { Refusal } from '../../records/refusal.ts';
import { planTick } from '../../records/writing/plan-tick.ts';
import type { ContextClass, Field, Schedule } from '../context-class.ts';
import { matchesIdPattern } from '../id-pattern.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { tickAfter, tickId } from '../ticks.ts';
import type { DeclaredFields } from './rules.ts';
import { checkStorableValue, validateValue } from './value.ts';

export const MOST_SCHEDULES = 100;
const LONGEST_CRON = 500;
/** Ids are tried on the first tick after each of these, which vary in every part. */
const SAMPLE_MOMENTS = Array.from(
  { length: 12 },
  (_, index) => new Date(Date.UTC(2027 + 7 * index, index, 1 + 2.5 * index, 2 * index, 5.3 * index)),
);

export const SCHEDULE_KEYS = {
  cron: 'Required. Minute, hour, day of the month, month and day of the week, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`. `L` is the last day of the month, and `FRI#2` its second Friday. If both kinds of day are given, either is enough.',
  timeZone: 'A name such as `Europe/Berlin`. Default: `UTC`.',
  values: 'The first value of each of these fields. None may be fenced, rely on others or need evidence.',
};

export function validateSchedules(schedules: SpecValue, spec: ContextClass, declared: DeclaredFields): Schedule[] {
  const entries = schedules.entries();
  if (entries.length > MOST_SCHEDULES) return schedules.error(`has more than ${MOST_SCHEDULES} schedules`) ?? [];
  return entries.flatMap(([name, schedule]) => {
    schedule.checkName(name);
    if (!schedule.hasOnly(SCHEDULE_KEYS)) return [];
    const timeZone = validateTimeZone(schedule.at('timeZone'));
    const cron = validateCron(schedule.at('cron'));
    const values = validateValues(schedule.at('values'), name, spec, declared);
    if (cron === undefined || timeZone === undefined) return [];
    const valid = { name, cron, timeZone, values };
    const problem = idProblem(valid, spec);
    return problem ? (schedule.error(problem) ?? []) : valid;
  });
}

function validateTimeZone(spec: SpecValue): string | undefined {
  const timeZone = spec.present ? spec.text() : 'UTC';
  if (timeZone === undefined) return undefined;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    // Only newer versions of Node.js take an offset, and every gateway must be able to read the class.
    if (/^[a-z]/i.test(timeZone)) return timeZone;
  } catch {}
  return spec.error(`${quote(timeZone)} is not the name of a time zone, such as "Europe/Berlin" or "UTC"`);
}

function validateCron(spec: SpecValue): string | undefined {
  const form = 'minute, hour, day of the month, month and day of the week, as in "0 7 * * *"';
  const cron = spec.required(form).text()?.trim();
  if (cron === undefined) return undefined;
  if (cron.length > LONGEST_CRON) return spec.error(`has more than ${LONGEST_CRON} characters`);
  // The library takes text with a colon for a single date.
  if (cron.includes(':') || !(cron.startsWith('@') || cron.split(/\s+/).length === 5)) {
    return spec.error(`${quote(cron)} must have five parts: ${form}`);
  }
  try {
    return tickAfter({ cron, timeZone: 'UTC' }, new Date(0))
      ? cron
      : spec.error(`${quote(cron)} names no day that exists`);
  } catch (error) {
    return spec.error(`${quote(cron)} cannot be read: ${messageOf(error).replace(/^CronPattern: /, '')}`);
  }
}

function idProblem(schedule: Schedule, { idPattern }: ContextClass): string | undefined {
  for (const moment of idPattern === undefined ? SAMPLE_MOMENTS.slice(0, 1) : SAMPLE_MOMENTS) {
    const id = tickId(schedule, tickAfter(schedule, moment) ?? moment);
    const subject = `its records get ids such as ${quote(id)}`;
    if (Buffer.byteLength(id) > LIMITS.idBytes) return `${subject}, and an id has at most ${LIMITS.idBytes} bytes`;
    if (idPattern === undefined)
      return id.includes('/') ? `${subject}, and this class allows no "/" in an id` : undefined;
    if (!matchesIdPattern(idPattern, id)) return `${subject}, which idPattern does not match`;
  }
  return undefined;
}

function validateValues(
  given: SpecValue,
  name: string,
  spec: ContextClass,
  declared: DeclaredFields,
): Schedule['values'] {
  const entries = given.entries().filter(([, value]) => value.present);
  if (entries.length > LIMITS.writes) return given.error(`has more than ${LIMITS.writes} values`) ?? [];
  return entries.flatMap(([fieldName, value]) => {
    const field = value.isKeyAmong(declared, 'a field') ? declared.get(fieldName) : undefined;
    if (!field) return [];
    const obstacle = obstacleTo(field);
    if (obstacle) return value.error(`a schedule cannot set ${quote(fieldName)}, which ${obstacle}`) ?? [];
    const write = { field: fieldName, value: value.value };
    const isWellFormed = value.passes(() =>
      'type' in field ? validateValue(value, field) : checkStorableValue(value),
    );
    const problem = isWellFormed ? writeProblem(spec, name, write) : undefined;
    return problem ? (value.error(problem) ?? []) : write;
  });
}

function obstacleTo(field: Field): string | undefined {
  if (field.mode === 'task') return 'is a task';
  if (field.mode === 'counter') return 'is a counter';
  if (field.fencedBy !== undefined) return `is fenced by ${quote(field.fencedBy)}`;
  if ('reliesOn' in field) return 'relies on other fields';
  return field.evidenceRequired ? 'needs evidence' : undefined;
}

/** What any creation with this write would be refused for. */
function writeProblem(spec: ContextClass, name: string, write: Schedule['values'][number]): string | undefined {
  try {
    const { checkpoints } = planTick(spec, { name, values: [write] });
    return checkpoints && 'needs checkpoints, and a new record has none';
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.message.replace(/^writes\[0\]\.value ?/, '');
  }
}
