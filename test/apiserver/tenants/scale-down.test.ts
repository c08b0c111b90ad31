import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { provided } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

test.skipIf(!provided)(
  "the cluster autoscaler may evict a control plane's pod, and its template is untouched",
  async () => {
    const reconciler = await startReconciler();
    onTestFinished(() => reconciler.stop().then(abandonTenants));
    const { plane } = await readyTenant();
    const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes': 'rancher,tmp' };
    await eventually(async () =>
      expect((await plane.get('Pod', 'k3s-0')).metadata.annotations).toMatchObject(annotations),
    );
    expect(JSON.stringify(await plane.get('StatefulSet', 'k3s'))).not.toContain('safe-to-evict');
  },
);
