import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { kubectlFor } from './kubectl.ts';
import { relayTo } from './rig/relay.ts';
import { type RunOptions, runProgram } from './run-program.ts';
import { rigScript } from './tools.ts';

export type Cluster = ReturnType<typeof openCluster>;

export interface ImageOptions {
  /** The full name, in place of localhost/NAME:rig. */
  tag?: string;
  /** More full names. */
  aliases?: string[];
  entrypoint?: string[];
  /** False leaves busybox out. */
  shell?: boolean;
}

/** The first holds the control plane, cluster DNS and Postgres. The second can be stopped. */
export const [firstNode, secondNode] = ['rig-node-1', 'rig-node-2'];

/** A handle on the running cluster in `dir`. Only that string need travel from a global set-up to its tests. */
export function openCluster(dir: string) {
  const state = join(dir, 'cluster');
  const kubeconfig = join(state, 'admin.conf');
  const caFile = join(state, 'pki/ca.crt');
  const server = `https://127.0.0.1:${readFileSync(join(state, 'ports'), 'utf8').split('\n')[0]}`;
  const admin = kubectlFor(kubeconfig);
  const rig = (args: string[], options: RunOptions = {}) =>
    runProgram(rigScript, args, { ...options, env: { ...options.env, RIG_DIR: dir } });

  return {
    dir,
    /** The admin's kubeconfig file. It works in any process, inside the cluster or outside. */
    kubeconfig,
    server,
    caFile,
    rig,
    ...admin,

    /** Writes a kubeconfig with a token of an existing ServiceAccount, and gives its path. */
    async kubeconfigFor(namespace: string, account: string) {
      const token = await admin.kubectl('create', 'token', account, '-n', namespace, '--duration=24h');
      const file = join(state, `${namespace}.${account}.conf`);
      const config = {
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': 'rig',
        contexts: [{ name: 'rig', context: { cluster: 'rig', user: account, namespace } }],
        clusters: [{ name: 'rig', cluster: { server, 'certificate-authority': caFile } }],
        users: [{ name: account, user: { token } }],
      };
      await writeFile(file, JSON.stringify(config));
      return file;
    },

    /** Kills the API server. Its data and port are kept for `startApiServer`. */
    stopApiServer: () => rig(['stop-api']),
    startApiServer: () => rig(['start-api']),
    restartApiServer: () => rig(['stop-api']).then(() => rig(['start-api'])),

    /** Runs a command where pod addresses, Service addresses and cluster DNS names work, with KUBECONFIG set. */
    exec: (command: string[], options?: RunOptions) => rig(['exec', ...command], options),

    execOn: (node: string, command: string[]) => rig(['exec-on', node, ...command]),

    /** Cuts a node's power. Kubernetes notices after 30 seconds. */
    stopNode: (node = secondNode) => rig(['stop-node', node]),
    /** Starts a node again with its images and volumes, or adds one up to rig-node-9, and waits until it is Ready. */
    startNode: (node = secondNode) => rig(['start-node', node]),
    /** A machine that is no node of this cluster, on which `kubeadm join` can be run. `stopNode` ends it. */
    newMachine: (name: string) => rig(['new-machine', name]),
    /** With false, the whole cluster is like one whose network plugin ignores NetworkPolicies. */
    enforcePolicies: (on: boolean) => rig(['policies', on ? 'on' : 'off']),

    /** A loopback port that leads from a node to a pod address, Service address or full cluster DNS name. */
    async forward(host: string, port: number, from = firstNode) {
      const relay = relayTo(join(state, `${from}.sock`), host, port).unref();
      await once(relay.listen(0, '127.0.0.1'), 'listening');
      const local = (relay.address() as AddressInfo).port;
      return { port: local, address: `127.0.0.1:${local}`, close: () => void relay.close() };
    },

    /**
     * Loads localhost/NAME:rig on every node, and gives that name. It holds busybox and the `items`:
     * programs (put in /usr/local/bin) and directory trees (laid over /).
     */
    async loadImage(name: string, items: string[] = [], options: ImageOptions = {}) {
      const { tag = `localhost/${name}:rig`, aliases = [], entrypoint, shell = true } = options;
      const start = entrypoint && { IMAGE_ENTRYPOINT: JSON.stringify(entrypoint), IMAGE_CMD: '[]' };
      const env = { IMAGE_TAGS: JSON.stringify([tag, ...aliases]), IMAGE_SHELL: String(shell), ...start };
      await rig(['image', name, ...items], { env });
      return tag;
    },
  };
}
