import { beforeAll, describe, expect, test } from 'vitest';
import { mirrorName } from '../../../controller/contexts/mirror-manifests.ts';
import { eventually } from '../../support/eventually.ts';
import { cluster, createNamespace, noCluster, ready, sharedContext, useWorld } from './world.ts';

describe.skipIf(noCluster)('the RBAC mirror', () => {
  const world = useWorld();
  const controller = 'system:serviceaccount:slateplane-system:slateplane-controller';
  let ns: string;
  beforeAll(async () => {
    ns = await createNamespace('mirror');
    await world.startController();
  });

  const canI = (user: string, ...what: string[]) =>
    cluster.kubectl('auth', 'can-i', ...what, '-n', ns, `--as=${user}`).catch((error) => error.stdout.trim());
  async function verbsOf(user: string, name: string) {
    const verbs = ['get', 'write', 'claim', 'update', 'patch'];
    const answers = await Promise.all(verbs.map((verb) => canI(user, verb, `sharedcontexts/${name}`)));
    for (const answer of answers) expect(answer).toMatch(/^(yes|no)/);
    return verbs.filter((_, index) => answers[index] === 'yes');
  }
  const mirrorsOf = async (name: string) =>
    (await cluster.get('roles,rolebindings', '-n', ns)).items
      .filter(({ metadata }) => metadata.annotations?.['kslate.dev/class'] === name)
      .map(({ kind, metadata }) => `${kind} ${metadata.annotations['kslate.dev/role']}`);

  test('kubectl auth can-i answers as the class says, on that class alone, and never allows update or patch', async () => {
    const roles = {
      triager: { identities: ['sa:agents/triager'], read: ['*'], write: ['note'] },
      fixer: { identities: ['sa:fixers/*', 'tenant:team/dev/agents/fixer'], read: ['job'], claim: ['job'] },
      blind: { identities: ['apikey:blind', 'oidc:corp/a%2Fb'], write: ['note'] },
    };
    await cluster.apply([sharedContext(ns, 'incidents', { roles }), sharedContext(ns, 'other')]);
    await ready(ns, 'incidents');
    const expected = {
      'system:serviceaccount:agents:triager': ['get', 'write'],
      'system:serviceaccount:fixers:anyone': ['get', 'claim'],
      'kslate:tenant:team/dev/agents/fixer': ['get', 'claim'],
      'kslate:oidc:corp/a%2Fb': ['write'],
      'system:serviceaccount:agents:stranger': [],
    };
    for (const [user, verbs] of Object.entries(expected)) {
      await eventually(async () => expect(await verbsOf(user, 'incidents')).toEqual(verbs));
    }
    expect(await canI('system:serviceaccount:agents:triager', 'get', 'sharedcontexts/other')).toBe('no');
  });

  test('the controller can neither escalate, bind, edit a class nor read a Secret', async () => {
    const forbidden = [
      ['escalate', 'roles'],
      ['bind', 'roles'],
      ['update', 'sharedcontexts'],
      ['delete', 'sharedcontexts'],
      ['get', 'secrets'],
    ];
    expect(await Promise.all(forbidden.map((what) => canI(controller, ...what)))).toEqual(forbidden.map(() => 'no'));
  });

  test('drift is undone, and what others added to the metadata stays', async () => {
    await cluster.apply(sharedContext(ns, 'drifting'));
    await ready(ns, 'drifting');
    const name = mirrorName('drifting', 'agent');
    const [role, binding] = (await cluster.get('role,rolebinding', name, '-n', ns)).items;
    const patch = (kind: string, body: object) =>
      cluster.kubectl('patch', kind, name, '-n', ns, '--type=merge', '-p', JSON.stringify(body));
    const restored = () =>
      eventually(async () => {
        const [nowRole, nowBinding] = (await cluster.get('role,rolebinding', name, '-n', ns)).items;
        expect([nowRole.rules, nowBinding.subjects, nowBinding.roleRef]).toEqual([
          role.rules,
          binding.subjects,
          binding.roleRef,
        ]);
        return nowRole;
      });

    await patch('role', {
      metadata: { labels: { team: 'ops' }, annotations: { 'kslate.dev/class': 'another' } },
      rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }],
    });
    await patch('rolebinding', { subjects: [{ kind: 'User', name: 'intruder' }] });
    expect((await restored()).metadata).toMatchObject({
      labels: { team: 'ops' },
      annotations: role.metadata.annotations,
    });

    await cluster.kubectl('delete', 'role,rolebinding', name, '-n', ns, '--wait=false');
    await restored();
  });

  test("a removed role's objects go, and so do a deleted class's", async () => {
    const role = { identities: ['apikey:a'], read: ['*'] };
    await cluster.apply(sharedContext(ns, 'shrinking', { roles: { one: role, two: role } }));
    await ready(ns, 'shrinking');
    expect(await mirrorsOf('shrinking')).toHaveLength(4);
    await cluster.apply(sharedContext(ns, 'shrinking', { roles: { one: role } }));
    await eventually(async () => expect(await mirrorsOf('shrinking')).toEqual(['Role one', 'RoleBinding one']));
    await cluster.kubectl('delete', 'sharedcontext', 'shrinking', '-n', ns, '--wait=false');
    await eventually(async () => expect(await mirrorsOf('shrinking')).toEqual([]));
  });

  test("somebody else's Role of that name is neither touched nor bound, and the class is served meanwhile", async () => {
    const name = mirrorName('squatted', 'agent');
    await cluster.kubectl('create', 'role', name, '-n', ns, '--verb=get', '--resource=sharedcontexts');
    const before = await cluster.get('role', name, '-n', ns);
    await cluster.apply(sharedContext(ns, 'squatted'));
    await ready(ns, 'squatted', 'MirrorFailed', `Role ${ns}/${name}`);
    expect(await cluster.get('role', name, '-n', ns)).toEqual(before);
    expect(await mirrorsOf('squatted')).toEqual([]);
    expect(await world.served('squatted')).toBeDefined();

    await cluster.kubectl('delete', 'role', name, '-n', ns, '--wait=false');
    await ready(ns, 'squatted');
  });

  test('long names, names that run together and roles without scopes are mirrored, and then left in peace', async () => {
    const role = { identities: ['apikey:a'], read: ['*'] };
    const long = 'x'.repeat(253);
    await cluster.apply([
      sharedContext(ns, 'a-b', { roles: { c: role } }),
      sharedContext(ns, 'a', { roles: { 'b-c': role, idle: { identities: [] } } }),
      sharedContext(ns, long, { roles: { On_Call: role } }),
    ]);
    await Promise.all(['a-b', 'a', long].map((name) => ready(ns, name)));
    expect(await mirrorsOf('a')).toHaveLength(4);
    expect(await mirrorsOf('a-b')).toHaveLength(2);
    expect(await canI('kslate:apikey:a', 'get', `sharedcontexts/${long}`)).toBe('yes');

    const updates = async () =>
      (await cluster.kubectl('get', '--raw=/metrics')).match(
        /^apiserver_request_total.*resource="role.*verb="PUT".*/gm,
      );
    const before = await updates();
    await cluster.apply(sharedContext(ns, 'a', { roles: { 'b-c': role, idle: { identities: [] } }, idPattern: 'x' }));
    await ready(ns, 'a');
    expect(await updates()).toEqual(before);
  });
});
