import { expect, test } from 'vitest';
import { judgeHealth } from '../../../controller/tenants/status/health.ts';

const SETTLED = { observedGeneration: 2, currentRevision: 'old', updateRevision: 'old' };

test.each([
  ['has been changed this instant', { ...SETTLED, observedGeneration: 1 }, 'Updating'],
  ['is replacing it', { ...SETTLED, updateRevision: 'new' }, 'Updating'],
  ['is unchanged', SETTLED, 'ApiUnavailable'],
  ['has been made again', {}, 'ApiUnavailable'],
])('a server without its pod, whose StatefulSet %s', (_, status, reason) => {
  const set = { metadata: { name: 'kubernetes', generation: 2 }, spec: { replicas: 1 }, status };
  const health = judgeHealth({ servers: [{ set, pods: [] }], apiProblem: 'no pod runs', hasServed: true });
  expect(health.reason).toBe(reason);
});
