import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { kubectlFor } from '../../support/cluster/kubectl.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { startPostgres } from '../../support/postgres.ts';
import { type Server, slateplane } from './servers.ts';
import {
  cluster,
  controllerKubeconfig,
  createNamespace,
  noCluster,
  ready,
  sharedContext,
  tokenOf,
  useWorld,
} from './world.ts';

describe.skipIf(noCluster)('after a fault everything converges unaided, and no record is lost', () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());
  const world = useWorld(() => postgres.url);
  const startController = () => world.startController('--lease-seconds=6');
  let [gateway, worker, controller]: Server[] = [];
  let [ns, key] = ['', ''];
  const RECORD = '/v1/classes/lasting/records/precious';
  const writeNote = (value: string) => gateway.call('PATCH', RECORD, key, { writes: [{ field: 'note', value }] });

  beforeAll(async () => {
    [gateway, worker, controller, ns, key] = await Promise.all([
      world.start('serve'),
      world.start('worker'),
      startController(),
      createNamespace('recovery'),
      slateplane(world.databaseUrl, 'key', 'create', 'agent'),
    ]);
    await cluster.apply(sharedContext(ns, 'lasting'));
    await ready(ns, 'lasting');
    await gateway.call('POST', '/v1/classes/lasting/records', key, {
      id: 'precious',
      writes: [{ field: 'note', value: 'kept' }],
    });
  });

  afterEach(async () => {
    await ready(ns, 'lasting');
    await allReport(200, '');
    expect((await gateway.get(RECORD, key)).body.fields.note.value).toBe('kept');
    expect((await writeNote('kept')).status).toBe(200);
  });

  function allReport(status: number, cause: string | RegExp, servers = [controller, gateway, worker]) {
    const expected = servers.map(() => ({ status, text: expect.stringMatching(cause) }));
    return eventually(async () =>
      expect(await Promise.all(servers.map((server) => server.get('/readyz')))).toMatchObject(expected),
    );
  }
  async function expectProbesToPass() {
    for (const server of [controller, gateway, worker])
      expect((await server.get('/readyz?exclude=watch')).status).toBe(200);
  }
  const remove = (name: string) => cluster.kubectl('delete', 'sharedcontext', name, '-n', ns, '--wait=false');

  test('the controller is killed, and classes are created, edited and deleted meanwhile', async () => {
    await cluster.apply([sharedContext(ns, 'deleted'), sharedContext(ns, 'edited')]);
    await Promise.all([ready(ns, 'deleted'), ready(ns, 'edited')]);
    // A leader first reports after a second, and one that never has is not missed.
    await eventually(async () => expect(await world.database`select from slateplane.watch_health`).toHaveLength(1));
    await controller.stop('SIGKILL');
    await remove('deleted');
    await cluster.apply([sharedContext(ns, 'created'), sharedContext(ns, 'edited', { idPattern: 'new' })]);
    await eventually(async () => {
      await world.database`update slateplane.watch_health set reported_at = now() - interval '31 seconds'`;
      expect(await gateway.get('/readyz')).toMatchObject({ status: 503, text: expect.stringContaining('silent') });
    });
    await allReport(503, 'silent', [gateway, worker]);

    controller = await startController();
    await Promise.all([ready(ns, 'created'), ready(ns, 'edited')]);
    expect((await world.served('edited'))?.spec.idPattern).toBe('new');
    await eventually(async () => expect(await world.served('deleted')).toBeUndefined());
  });

  test('the leader freezes, is replaced, and wakes to find itself a standby', async () => {
    const frozen = controller;
    controller = await startController();
    frozen.signal('SIGSTOP');
    await cluster.apply(sharedContext(ns, 'lasting', { idPattern: 'p.*' }));
    await cluster.apply(sharedContext(ns, 'lasting', { idPattern: 'pre.*' }));
    await ready(ns, 'lasting');
    const [{ version }] = await world.database`select version from slateplane.rules`;
    frozen.signal('SIGCONT');
    await eventually(async () => expect((await frozen.get('/readyz')).body).toMatchObject({ leader: false }));
    expect(await frozen.stop()).toBe(0);
    expect([...(await world.database`select version from slateplane.rules`)]).toEqual([{ version }]);
  });

  test('the API server restarts', async () => {
    const token = await tokenOf(ns, 'default');
    await eventually(async () => expect((await gateway.get('/v1/whoami', token)).status).toBe(200));
    await cluster.stopApiServer();
    try {
      await allReport(503, /cannot (watch|reach)|silent/);
      await expectProbesToPass();
      expect((await writeNote('kept')).status).toBe(200);
      expect((await gateway.get('/v1/whoami', token)).status).toBe(200);
    } finally {
      await cluster.startApiServer();
    }
    await cluster.apply(sharedContext(ns, 'after-api'));
    await ready(ns, 'after-api');
  });

  test('Postgres crashes, and classes are created and deleted meanwhile', async () => {
    await postgres.crash();
    try {
      await remove('created');
      await cluster.apply(sharedContext(ns, 'waiting'));
      await ready(ns, 'waiting', 'StoreUnavailable');
      await allReport(503, 'database', [controller]);
    } finally {
      await postgres.start();
    }
    await ready(ns, 'waiting');
    await eventually(async () => expect(await world.served('created')).toBeUndefined());
  });

  test('the CRD is deleted and created again', async () => {
    await cluster.kubectl('delete', 'crd', 'sharedcontexts.kslate.dev');
    try {
      await allReport(503, 'is the CRD installed');
      await expectProbesToPass();
      await eventually(async () => expect((await writeNote('kept')).body.error?.code).toBe('CLASS_GONE'));
      expect((await gateway.get(RECORD, key)).status).toBe(200);
    } finally {
      await cluster.kubectl('apply', '-f', join(projectRoot, 'infra/crds/sharedcontexts.yaml'));
      await eventually(() => cluster.apply(sharedContext(ns, 'lasting')));
    }
  });

  test('a new leader may not list classes, and takes none for deleted', async () => {
    const rules = (verbs: string[]) => JSON.stringify([{ op: 'replace', path: '/rules/0/verbs', value: verbs }]);
    const grant = (verbs: string[]) =>
      cluster.kubectl('patch', 'clusterrole/slateplane-contexts', '--type=json', '-p', rules(verbs));
    const { verbs } = (await cluster.get('clusterrole/slateplane-contexts')).rules[0];
    await controller.stop();
    await grant(['get']);
    try {
      const asController = kubectlFor(controllerKubeconfig).kubectl;
      await eventually(() => expect(asController('get', 'sharedcontexts', '-A')).rejects.toThrow('forbidden'));
      controller = await startController();
      await allReport(503, 'cannot watch sharedcontexts.*forbidden');
      expect((await writeNote('kept')).status).toBe(200);
    } finally {
      await grant(verbs);
    }
  });
});
