import { effectiveControls } from '../../../controller/model/effective-controls.ts';
import { hostName } from '../../../controller/model/host-name.ts';
import { workloadKinds } from '../../../controller/sync/kinds/index.ts';
import { translate } from '../../../controller/sync/plan/translate.ts';

export const rulesOf = (kind) => workloadKinds.find((rules) => rules.kind === kind);

export function contextFor(controls = {}, level = 'restricted') {
  return {
    tenant: 'dev',
    hostNamespace: 'team',
    controls: effectiveControls({ level, controls }),
    hostNameOf: (kind, namespace, name) => hostName({ tenant: 'dev', namespace, name }, kind),
  };
}

export function object(kind, content, metadata = {}) {
  const apiVersion = kind === 'Ingress' ? 'networking.k8s.io/v1' : 'v1';
  return { apiVersion, kind, metadata: { name: 'web', namespace: 'shop', uid: 'uid-1', ...metadata }, ...content };
}

export const container = (fields = {}) => ({ name: 'app', image: 'app:1', ...fields });
export const pod = (spec = {}, metadata = {}) =>
  object('Pod', { spec: { containers: [container()], ...spec } }, metadata);

/** `{ object, notices }` or `{ refused }`, as the engine and `explain-sync` get it. */
export const translation = (own, controls?, level?) => translate(own, rulesOf(own.kind), contextFor(controls, level));

export function onHost(own, controls?, level?) {
  const result = translation(own, controls, level);
  if ('refused' in result) throw new Error(`Refused: ${result.refused}`);
  return result.object;
}
