import { groupKind } from '../plan/refused-kinds.ts';

const SHORT_NAMES = new Map([
  ['cm', 'configmap'],
  ['ing', 'ingress'],
  ['po', 'pod'],
  ['pvc', 'persistentvolumeclaim'],
  ['svc', 'service'],
]);

/** Whether what someone typed, as they would for kubectl, means this kind. It may end in `.group`. */
export function namesKind(typed: string, type: { apiVersion: string; kind: string }): boolean {
  const [word = '', ...group] = typed.toLowerCase().split('.');
  const kind = type.kind.toLowerCase();
  const forms = [kind, `${kind}s`, `${kind}es`, kind.replace(/y$/, 'ies')];
  const isInGroup = group.length === 0 || groupKind(type) === `${type.kind}.${group.join('.')}`;
  return isInGroup && forms.includes(SHORT_NAMES.get(word) ?? word);
}
