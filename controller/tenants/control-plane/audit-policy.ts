// What a tenant's API servers write to their audit log. The first rule that matches a request holds.
import type { AuditLevel } from '../../model/crds.ts';
import { CONTROLLER_USER } from '../../model/names.ts';

type LoggedLevel = Exclude<AuditLevel, 'None'>;

const READS = ['get', 'list', 'watch'];
/** By name, since a team may run operators of its own in kube-system. One that a later Kubernetes adds is logged. */
const CONTROLLER_ACCOUNTS = `
  attachdetach-controller bootstrap-signer certificate-controller clusterrole-aggregation-controller cronjob-controller
  daemon-set-controller deployment-controller disruption-controller endpoint-controller endpointslice-controller
  endpointslicemirroring-controller ephemeral-volume-controller expand-controller generic-garbage-collector
  horizontal-pod-autoscaler job-controller legacy-service-account-token-cleaner namespace-controller node-controller
  persistent-volume-binder pod-garbage-collector pv-protection-controller pvc-protection-controller
  replicaset-controller replication-controller resource-claim-controller resourcequota-controller
  root-ca-cert-publisher service-account-controller service-cidrs-controller statefulset-controller token-cleaner
  ttl-after-finished-controller ttl-controller validatingadmissionpolicy-status-controller
  volumeattributesclass-protection-controller`
  .trim()
  .split(/\s+/);
const inKubeSystem = (account: string) => `system:serviceaccount:kube-system:${account}`;
const OWN_USERS = [
  CONTROLLER_USER,
  ...['apiserver', 'kube-controller-manager', 'kube-scheduler', 'k3s-controller', 'k3s-supervisor'].map(
    (name) => `system:${name}`,
  ),
  ...CONTROLLER_ACCOUNTS.map(inKubeSystem),
];
const SECRETS = { group: '', resources: ['secrets'] };

const NOISE = [
  { users: OWN_USERS },
  { users: ['coredns', 'kube-proxy'].map(inKubeSystem), verbs: READS },
  { userGroups: ['system:nodes'], verbs: READS, resources: [{ group: '', resources: ['nodes', 'pods', 'services'] }] },
  {
    userGroups: ['system:nodes'],
    resources: [
      { group: '', resources: ['nodes/status', 'pods/status', 'events'] },
      { group: 'coordination.k8s.io', resources: ['leases'] },
    ],
  },
  {
    nonResourceURLs: [
      '/healthz*',
      '/livez*',
      '/readyz*',
      '/version*',
      '/api',
      '/api/*',
      '/apis',
      '/apis/*',
      '/openapi/*',
    ],
  },
];

function auditPolicy(level: LoggedLevel): string {
  const once = { omitStages: ['RequestReceived'] };
  const rules = [
    ...NOISE.map((rule) => ({ level: 'None', ...rule })),
    // The refusal of a patch can quote the whole Secret, and the log would have it at any level.
    { level: 'Metadata', verbs: ['patch'], resources: [SECRETS], omitStages: ['ResponseComplete', 'Panic'] },
    // A review's body is someone's token.
    {
      level: 'Metadata',
      resources: [SECRETS, { group: 'authentication.k8s.io', resources: ['tokenreviews'] }],
      ...once,
    },
    { level, ...once },
  ];
  return JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitManagedFields: true, rules });
}

export function auditPolicyFile(level: LoggedLevel): string {
  return `audit-${level.toLowerCase()}.yaml`;
}

/** Both are always there, so a server that has yet to restart keeps the file that it was started with. */
export const AUDIT_POLICIES: Record<string, string> = Object.fromEntries(
  (['Metadata', 'Request'] as const).map((level) => [auditPolicyFile(level), auditPolicy(level)]),
);
