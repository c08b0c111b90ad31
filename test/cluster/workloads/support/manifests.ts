export const BUSYBOX = 'localhost/busybox:rig';

/** A shell that is PID 1 ignores SIGTERM unless it traps it. */
export const untilStopped = (script = 'true') => ['sh', '-c', `trap 'exit 0' TERM; ${script}; sleep 9999 & wait`];
/** Answers HTTP on 8080 with what `echo` makes of the text. */
export const serving = (text) => untilStopped(`echo ${text} >/tmp/index.html; httpd -p 8080 -h /tmp`);

export function container(fields = {}) {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
  return { name: 'main', image: BUSYBOX, command: untilStopped(), securityContext, ...fields };
}

/** Passes restricted Pod Security. */
export function podSpec(containerFields = {}, fields = {}) {
  const securityContext = {
    runAsNonRoot: true,
    runAsUser: 1000,
    fsGroup: 1000,
    seccompProfile: { type: 'RuntimeDefault' },
  };
  return { securityContext, containers: [container(containerFields)], ...fields };
}

export const core = (kind, name, content = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...metadata },
  ...content,
});
export const pod = (name, containerFields?, fields?, metadata?) =>
  core('Pod', name, { spec: podSpec(containerFields, fields) }, { labels: { app: name }, ...metadata });
export const service = (name, spec = {}, metadata?) =>
  core(
    'Service',
    name,
    { spec: { selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }], ...spec } },
    metadata,
  );
export const claim = (name, spec = {}) =>
  core('PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  });

export function workload(kind, name, spec, fields = {}) {
  const labels = { app: name };
  const selector = kind === 'Job' ? undefined : { matchLabels: labels };
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'apps/v1';
  return {
    apiVersion,
    kind,
    metadata: { name },
    spec: { selector, template: { metadata: { labels }, spec }, ...fields },
  };
}

export function ingress(name, metadata = {}) {
  const spec = { defaultBackend: { service: { name, port: { number: 80 } } }, tls: [{ secretName: name }] };
  return { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name, ...metadata }, spec };
}

export function networkPolicy(name, spec) {
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name },
    spec: { podSelector: {}, ...spec },
  };
}
