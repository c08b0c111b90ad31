// What a kubelet would report of a control plane's pod.
export const RUNNING = {
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'True' }],
  containerStatuses: [containerStatus({ running: { startedAt: '2026-01-01T00:00:00Z' } })],
};

export function containerStatus(state: object, rest = {}) {
  return {
    name: 'k3s',
    image: 'rancher/k3s:v1.33.13-k3s2',
    imageID: '',
    ready: false,
    restartCount: 0,
    state,
    ...rest,
  };
}
