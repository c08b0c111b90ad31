import type { KubeError } from '../../kube/client/kube-error.ts';

/** As the API server quotes a field's value: a string, a dump of a structure, or a bare word. */
const QUOTED_VALUE = /(Invalid|Unsupported|Duplicate) value: (?:"(?:[^"\\]|\\.)*"|[^\s:]*[{[].*[}\]]|[^\s:]+)/g;

/** An API server's refusal, without the values that it may quote. What follows the first line is a diff of the object. */
export function describeRefusal(error: KubeError): string {
  return (error.message.split('\n')[0] ?? '').replace(QUOTED_VALUE, '$1 value');
}
