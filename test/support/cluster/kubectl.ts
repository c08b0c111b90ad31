import { dirname, join } from 'node:path';
import { runProgram } from './run-program.ts';
import { toolsDir } from './tools.ts';

type Manifests = string | object | object[];

/** Go's collector and its idle threads would take a third of so short a run. */
const SPARING = { GOGC: '1000', GOMAXPROCS: '1' };

function textOf(manifests: Manifests) {
  if (typeof manifests === 'string') return manifests;
  return JSON.stringify(Array.isArray(manifests) ? { apiVersion: 'v1', kind: 'List', items: manifests } : manifests);
}

/** Real kubectl for any kubeconfig file. Each call gives trimmed stdout, or throws with what kubectl printed. */
export function kubectlFor(kubeconfig: string) {
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: join(dirname(kubeconfig), 'cache'), NO_PROXY: '*', ...SPARING };

  /** `kubectl('get', 'pods')`, or with stdin `kubectl('create', '-f', '-', { input })`. */
  function kubectl(...args: (string | { input: Manifests })[]) {
    const stdin = args.find((arg) => typeof arg !== 'string');
    const words = args.filter((arg) => typeof arg === 'string');
    return runProgram(join(toolsDir, 'bin/kubectl'), words, { env, input: stdin && textOf(stdin.input) });
  }

  return {
    kubectl,
    apply: (input: Manifests, ...args: string[]) => kubectl('apply', '-f', '-', ...args, { input }),
    /** `kubectl get ... -o json`, parsed. */
    get: async (...args: string[]) => JSON.parse(await kubectl('get', ...args, '-o', 'json')),
  };
}
