import { TASK_STATES } from '../../records/views/answers.ts';
import { pathProblem } from '../../upstreams/paths.ts';
import type { Notification } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { type DeclaredFields, fieldName } from './rules.ts';
import { checkUpstreamName } from './task-upstreams.ts';

export const MOST_WEBHOOKS = 32;

export const NOTIFY_KEYS = {
  upstream: 'Required. An upstream that has a `signingSecret`.',
  path: 'Required. The path of the endpoint under that upstream.',
  task: 'Required. The task to watch.',
  states: `Required. A webhook is sent when the task enters one of these: ${TASK_STATES.join(', ')}.`,
};

/** Only a gateway knows whether the upstreams exist. */
export function validateNotify(notify: SpecValue, declared: DeclaredFields): Notification[] {
  const items = notify.items();
  if (items.length > MOST_WEBHOOKS) return notify.error(`has more than ${MOST_WEBHOOKS} entries`) ?? [];
  return items.flatMap((item) => {
    if (!item.required('upstream, path, task and states').hasOnly(NOTIFY_KEYS)) return [];
    const upstream = item.at('upstream').required('an upstream that has a signingSecret').text();
    if (upstream !== undefined) checkUpstreamName(upstream, item.at('upstream'));
    const path = validatePath(item.at('path').required('such as /hooks/approvals'));
    const task = fieldName(item.at('task').required(), declared, ({ mode }) => mode === 'task', 'a task');
    const states = validateStates(item.at('states').required('such as [blocked, failed]'));
    if (upstream === undefined || path === undefined || task === undefined) return [];
    const field = declared.get(task);
    if (states.includes('blocked') && field?.mode === 'task' && !field.when) {
      item.at('states').warn(`"blocked" is sent when "when" holds a task back, and ${quote(task)} has no "when"`);
    }
    return { upstream, path, task, states };
  });
}

function validatePath(spec: SpecValue): string | undefined {
  const path = spec.text();
  const problem = path === undefined ? undefined : pathProblem(path);
  return problem ? spec.error(problem) : path;
}

function validateStates(spec: SpecValue): string[] {
  if (Array.isArray(spec.value) && spec.value.length === 0) spec.error('cannot be empty');
  return [...new Set(spec.items().flatMap((item) => item.oneOf(TASK_STATES, "a task's state") ?? []))];
}
