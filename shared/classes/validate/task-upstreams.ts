import type { TaskField } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { type DeclaredFields, fieldName } from './rules.ts';

/** For the name under which `spec` stands, in a class or in the operator's file. It is a segment of the route. */
export function checkUpstreamName(name: string, spec: SpecValue): void {
  if (/^[A-Za-z0-9][\w-]{0,62}$/.test(name)) return;
  spec.error(`${quote(name)} must be at most 63 letters, digits, "-" and "_", starting with a letter or digit`);
}

/** Adds the upstreams that the task's holder may call. Only a gateway knows whether they exist. */
export function addTaskUpstreams(task: TaskField, spec: SpecValue, declared: DeclaredFields): void {
  const upstreams = spec.entries().flatMap(([name, use]) => {
    checkUpstreamName(name, use);
    if (!use.hasOnly(['counter'])) return [];
    const counterSpec = use.at('counter').required('the counter that its calls are charged to');
    const counter = fieldName(counterSpec, declared, ({ mode }) => mode === 'counter', 'a counter');
    return counter === undefined ? [] : [{ name, counter }];
  });
  if (upstreams.length > 0) task.upstreams = upstreams;
}
