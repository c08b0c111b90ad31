// One ordinary application, as wide as a test can afford. Each workload has one pod, so that the two sides pair up.
import {
  claim,
  container,
  core,
  ingress,
  networkPolicy,
  pod,
  podSpec,
  service,
  serving,
  workload,
} from '../support/manifests.ts';

const resources = { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '200m', memory: '64Mi' } };
const field = (fieldPath: string) => ({ fieldRef: { fieldPath } });
const resource = (name: string) => ({ resourceFieldRef: { containerName: 'main', resource: name } });
const of = (apiVersion: string, kind: string, name: string, content: object) => ({
  apiVersion,
  kind,
  metadata: { name },
  ...content,
});
const RBAC = 'rbac.authorization.k8s.io/v1';
const LABELS = { app: 'client', 'app.kubernetes.io/managed-by': 'Helm' };

function client(placement: object) {
  const fields = ['metadata.name', 'metadata.namespace', 'metadata.uid', 'spec.nodeName', 'spec.serviceAccountName'];
  const addresses = ['status.podIP', 'status.podIPs', 'status.hostIP'];
  const keys = ["metadata.labels['app.kubernetes.io/managed-by']", "metadata.annotations['example.com/note']"];
  const env = [
    ...[...fields, ...addresses, ...keys].map((path) => ({ name: path.replace(/\W+/g, '_'), valueFrom: field(path) })),
    { name: 'MEMORY', valueFrom: resource('limits.memory') },
    { name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } },
    { name: 'ABSENT', valueFrom: { configMapKeyRef: { name: 'absent', key: 'key', optional: true } } },
    { name: 'EXPANDED', value: '$(metadata_name) at $(WEB_SERVICE_HOST), $$(kept)' },
  ];
  const items = [
    ...['labels', 'annotations', 'name'].map((path) => ({ path, ...field(`metadata.${path}`) })),
    { path: 'cpu', ...resource('requests.cpu') },
  ];
  const sources = [
    { configMap: { name: 'settings' } },
    { secret: { name: 'db' } },
    { serviceAccountToken: { path: 'token', audience: 'vault' } },
  ];
  const volumes = [
    { name: 'settings', configMap: { name: 'settings', defaultMode: 0o440 } },
    { name: 'secret', secret: { secretName: 'db' } },
    { name: 'self', downwardAPI: { items } },
    { name: 'projected', projected: { sources } },
    { name: 'scratch', emptyDir: { medium: 'Memory' } },
    { name: 'ephemeral', ephemeral: { volumeClaimTemplate: { spec: claim('').spec } } },
  ];
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/mnt/${name}` }));
  const main = {
    command: serving('client'),
    env,
    envFrom: [{ prefix: 'SET_', configMapRef: { name: 'settings' } }],
    volumeMounts,
    resources,
  };
  const spec = {
    ...placement,
    volumes,
    serviceAccountName: 'app',
    hostAliases: [{ ip: '192.0.2.7', hostnames: ['legacy'] }],
    dnsConfig: { options: [{ name: 'timeout', value: '2' }] },
    initContainers: [
      container({ name: 'prepare', command: ['sh', '-c', 'echo ready >/mnt/scratch/state'], volumeMounts, resources }),
    ],
  };
  return pod('client', main, spec, { labels: LABELS, annotations: { 'example.com/note': 'hello' } });
}

/** These come first: a pod's environment has the Services that existed when it started. */
export function foundations(namespace: string) {
  const ports = [{ name: 'http', port: 80, targetPort: 'http' }];
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }];
  const binding = { roleRef: { kind: 'Role', name: 'app' }, subjects: [{ kind: 'ServiceAccount', name: 'app' }] };
  return [
    core('ConfigMap', 'settings', { data: { COLOUR: 'blue' }, binaryData: { bytes: 'AAEC' } }),
    core('Secret', 'db', { stringData: { password: 'hunter2' }, immutable: true }),
    core('ServiceAccount', 'app'),
    of(RBAC, 'Role', 'app', { rules }),
    of(RBAC, 'RoleBinding', 'app', binding),
    core('ResourceQuota', 'objects', { spec: { hard: { pods: '20', services: '10', persistentvolumeclaims: '5' } } }),
    service('web', { ports, sessionAffinity: 'ClientIP' }),
    service('db', { ports, clusterIP: 'None' }),
    service('public', { ports, selector: { app: 'web' }, type: 'NodePort' }),
    core('Service', 'alias', { spec: { type: 'ExternalName', externalName: `web.${namespace}.svc.cluster.local` } }),
    ingress('web'),
    claim('unused'),
    of('coordination.k8s.io/v1', 'Lease', 'leader', { spec: { holderIdentity: 'me' } }),
    networkPolicy('db', {
      podSelector: { matchLabels: { app: 'db' } },
      ingress: [{ from: [{ podSelector: { matchLabels: LABELS } }], ports: [{ port: 'http' }] }],
    }),
  ];
}

export function workloads(node: string) {
  const placement = { nodeSelector: { 'kubernetes.io/hostname': node } };
  const ports = [{ name: 'http', containerPort: 8080 }];
  const server = (name: string) => ({ command: serving(name), ports, resources });
  const once = (script: string) =>
    podSpec({ command: ['sh', '-c', script], resources }, { ...placement, restartPolicy: 'Never' });
  const sidecar = container({ name: 'sidecar', restartPolicy: 'Always', resources });
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: {},
  };
  const web = podSpec(
    { ...server('web'), readinessProbe: { httpGet: { port: 'http' }, periodSeconds: 2, timeoutSeconds: 10 } },
    { ...placement, initContainers: [sidecar], topologySpreadConstraints: [spread] },
  );
  const db = podSpec({ ...server('db'), volumeMounts: [{ name: 'data', mountPath: '/data' }] }, placement);
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'paused' };
  return [
    client(placement),
    workload('Deployment', 'web', web),
    workload('Deployment', 'paused', web, { replicas: 0 }),
    workload('StatefulSet', 'db', db, {
      serviceName: 'db',
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim('').spec }],
    }),
    // It states no resources.
    workload('DaemonSet', 'agent', podSpec({}, placement)),
    workload('Job', 'migrate', once('echo migrated | tee /dev/termination-log')),
    workload('Job', 'fail', once('exit 3'), { backoffLimit: 0 }),
    of('batch/v1', 'CronJob', 'nightly', {
      spec: { schedule: '0 3 * * *', suspend: true, jobTemplate: { spec: { template: { spec: once('true') } } } },
    }),
    of('policy/v1', 'PodDisruptionBudget', 'web', {
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    }),
    of('autoscaling/v2', 'HorizontalPodAutoscaler', 'paused', { spec: { scaleTargetRef, maxReplicas: 2 } }),
    pod('no-image', { image: 'localhost/absent:1', imagePullPolicy: 'Never', resources }, placement),
    pod('no-secret', { envFrom: [{ secretRef: { name: 'absent' } }], resources }, placement),
    pod('no-node', { resources }, { nodeSelector: { pool: 'absent' } }),
    pod('gated', { resources }, { schedulingGates: [{ name: 'example.com/wait' }] }),
  ];
}
