import { stringify } from 'yaml';
import { SERVER_PORT } from '../../../model/names.ts';
import type { KeyPlan } from '../../pki/keys.ts';

/** Where each container has its files of the Secrets `pki` and `certificates`. */
export const PKI_DIR = '/pki';
export const CERTIFICATES_DIR = '/certificates';
export const SERVICE_HOST = 'kubernetes.default.svc.cluster.local';
export const FRONT_PROXY_NAME = 'system:auth-proxy';
export const MANAGER_KUBECONFIG = 'controller-manager.kubeconfig';
export const SCHEDULER_KUBECONFIG = 'scheduler.kubeconfig';

const OWN_HOSTS = [
  'kubernetes',
  'kubernetes.default',
  'kubernetes.default.svc',
  SERVICE_HOST,
  'localhost',
  '127.0.0.1',
  '::1',
];

export function kubernetesKeys(hosts: string[], hasPrivateNodes: boolean): KeyPlan {
  const usages = ['client' as const];
  const plan: KeyPlan = {
    needsToken: false,
    leaves: [
      {
        name: 'apiserver',
        authority: 'server-ca',
        request: { commonName: 'kube-apiserver', hosts: [...new Set([...OWN_HOSTS, ...hosts])], usages: ['server'] },
      },
      // The kubelet endpoint knows the API server by this name.
      { name: 'kubelet-client', authority: 'client-ca', request: { commonName: 'system:apiserver', usages } },
      { name: 'front-proxy-client', authority: 'request-header-ca', request: { commonName: FRONT_PROXY_NAME, usages } },
      {
        name: 'controller-manager',
        authority: 'client-ca',
        request: { commonName: 'system:kube-controller-manager', usages },
      },
    ],
    files: { [MANAGER_KUBECONFIG]: localKubeconfig('controller-manager') },
  };
  if (hasPrivateNodes) {
    plan.leaves.push({
      name: 'scheduler',
      authority: 'client-ca',
      request: { commonName: 'system:kube-scheduler', usages },
    });
    plan.files[SCHEDULER_KUBECONFIG] = localKubeconfig('scheduler');
  }
  return plan;
}

/** Each program talks to the API server of its own pod, so the two are always of one version. */
function localKubeconfig(leaf: string): string {
  const name = 'local';
  const cluster = { server: `https://127.0.0.1:${SERVER_PORT}`, 'certificate-authority': `${PKI_DIR}/server-ca.crt` };
  const user = {
    'client-certificate': `${CERTIFICATES_DIR}/${leaf}.crt`,
    'client-key': `${CERTIFICATES_DIR}/${leaf}.key`,
  };
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}
