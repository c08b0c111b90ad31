import { join } from 'node:path';
import { expect } from 'vitest';
import { projectRoot } from '../../support/cluster/tools.ts';
import { dev, host, inNamespace, rival, soon, test } from './support/world.ts';

const example = (file) => join(projectRoot, 'infra/examples', file);

test('the example agent works as its pod, and its twin in another tenant cannot', async ({ onTestFinished }) => {
  const tenants = [dev, rival];
  const [ours, theirs] = tenants.map((tenant) => inNamespace(tenant, 'agents'));
  await host.kubectl('apply', '-f', example('contexts.yaml'));
  await Promise.all(tenants.map((tenant) => tenant.kubectl('apply', '-f', example('agent.yaml'))));
  onTestFinished(() => Promise.all([ours, theirs].map((ns) => ns.kubectl('delete', 'deployment/fixer'))), 60_000);

  const gateway = await host.gatewayUrl();
  async function call(token, method, path, body?) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${gateway}/v1${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, ...(await response.json()) };
  }
  const triager = await host.slateplane(['key', 'create', 'triager']);
  const id = `outage-${Date.now()}`;
  const record = `/classes/incidents/records/${id}`;
  const opened = { id, writes: [{ field: 'status', value: 'open' }] };
  await soon(async () =>
    expect(await call(triager, 'POST', '/classes/incidents/records', opened)).toHaveProperty('id'),
  );

  await soon(async () => expect(await ours.kubectl('logs', 'deployment/fixer')).toContain(`resolved ${id}`));
  const { events } = await call(triager, 'GET', `${record}/history`);
  const agent = { by: 'tenant:team-dev/dev/agents/fixer', strength: 'pod-bound' };
  const claim = events.find(({ action }) => action === 'claim');
  expect(claim).toMatchObject(agent);
  expect(events.find(({ value }) => value === 'resolved')).toMatchObject({
    ...agent,
    premises: [{ field: 'remediation', version: claim.version }],
  });

  const tokenOf = (ns) => soon(() => ns.sh('deployment/fixer', 'cat $SLATEPLANE_TOKEN_FILE'));
  const [token, twin] = [await tokenOf(ours), await tokenOf(theirs)];
  await soon(async () =>
    expect(await call(twin, 'GET', '/whoami')).toMatchObject({ identity: 'tenant:team-rival/dev/agents/fixer' }),
  );
  expect(await call(twin, 'POST', `${record}/tasks/remediation/claim`, {})).toMatchObject({
    error: { code: 'FORBIDDEN' },
  });

  expect(await call(token, 'GET', '/whoami')).toMatchObject({ status: 200, identity: agent.by });
  await ours.kubectl('delete', 'pod', '-l', 'app=fixer');
  await soon(async () =>
    expect(await call(token, 'GET', '/whoami')).toMatchObject({ error: { code: 'UNAUTHENTICATED' } }),
  );
});
