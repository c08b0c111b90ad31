import { expect, test } from 'vitest';
import { allIds, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

const COUNTER = { type: 'integer', mode: 'counter' };
const TASK = { fix: { type: 'task' } };
const ROOT_FIELDS = { ...TASK, budget: { type: 'integer', mode: 'soft' }, spent: { ...COUNTER, maxBy: 'budget' } };
const PART_FIELDS = { ...TASK, spent: { ...COUNTER, max: 3 }, calls: COUNTER };
const roles = {
  lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true },
};

const add = (amount: number, more = {}) => ({ writes: [{ field: 'spent', add: amount, ...more }] });
const spentOn = async ({ lead }, id: string) => ok(await lead.get(`/records/${id}`)).fields.spent;

onEveryDeployment(({ newClass }) => {
  /** A root with a budget of 10, its child "child" and that one's "leaf". The first two are held. */
  async function newTree() {
    const roots = await newClass({ fields: ROOT_FIELDS, roles });
    const parts = await newClass({ fields: PART_FIELDS, roles });
    async function hold({ lead }, id: string) {
      const path = `/records/${id}/tasks/fix`;
      const { version } = ok(await lead.post(`${path}/claim`));
      return {
        release: async () => ok(await lead.post(`${path}/release`, { version })),
        save: (name: string, body: object) => lead.put(`${path}/steps/${name}`, { version, value: 1, ...body }),
        split: (name: string, ...given: object[]) =>
          lead.post(`${path}/children`, {
            version,
            name,
            children: given.map((one) => ({ class: parts.name, ...one })),
          }),
      };
    }
    await roots.create('root', { budget: 10 });
    const root = await hold(roots, 'root');
    ok(await root.split('first', { id: 'child' }), 201);
    const child = await hold(parts, 'child');
    ok(await child.split('first', { id: 'leaf' }), 201);
    return { roots, parts, root, child };
  }

  test('a budget that ran out is found on its holder, by one who may read its maximum', async () => {
    const { roots, parts } = await newTree();
    await roots.create('ample', { budget: 11 });
    ok(await roots.lead.patch('/records/ample', add(10)));
    ok(await parts.lead.patch('/records/leaf', add(10)));
    expect(await allIds(roots.lead, 'where.at_max=spent:true')).toEqual(['root']);
    expect(await allIds(roots.lead, 'where.at_max=spent:false')).toEqual(['ample']);
    expect(await allIds(parts.lead, 'where.at_max=spent:true')).toEqual([]);
    expect(refusal(await roots.lead.get('/records?where.at_max=budget:true'))).toBe('400 INVALID_REQUEST');
    const { children } = ok(await roots.lead.get('/records/root/tasks/fix/children?overview=true'));
    expect(children).toMatchObject([{ id: 'child', parent_tasks: ['fix'] }]);
    await roots.edit({ fields: ROOT_FIELDS, roles: { lead: { ...roles.lead, read: ['spent', 'fix'], write: [] } } });
    expect(refusal(await roots.lead.get('/records?where.at_max=spent:true'))).toBe('403 FORBIDDEN');
  });

  test("a tree spends its root's budget, and reads it at every depth", async () => {
    const { roots, parts, child } = await newTree();
    const { versions } = ok(await parts.lead.patch('/records/leaf', add(4, { evidence: 'a long answer' })));
    const shared = { version: versions.spent, value: 4, counter: true, max: 10 };
    expect([await spentOn(parts, 'leaf'), await spentOn(parts, 'child')]).toEqual([shared, shared]);
    expect(await spentOn(roots, 'root')).toMatchObject(shared);
    const listed = ok(await roots.lead.get('/records/root/tasks/fix/children?fields=spent'));
    expect(listed.children[0].record.fields.spent).toEqual(shared);

    const historyOf = async ({ lead }, id: string) =>
      ok(await lead.get(`/records/${id}/history?field=spent`)).events.map((one) => [one.add, one.value, one.evidence]);
    expect(await historyOf(roots, 'root')).toEqual([[4, 4, undefined]]);
    expect(await historyOf(parts, 'leaf')).toEqual([[4, undefined, 'a long answer']]);
    expect([await allIds(roots.lead, 'where=spent:4'), await allIds(parts.lead, 'where=spent:4')]).toEqual([
      ['root'],
      [],
    ]);

    const calls = ['child', 'leaf'].map((id) => ({ operation: 'write', id, ...add(5) }));
    const { results } = ok(await parts.lead.post('/batch', { calls }));
    expect(results.map(({ error }) => error?.code)).toEqual([undefined, 'LIMIT_REACHED']);
    expect(refusal(await child.save('paid', add(2)))).toBe('409 LIMIT_REACHED');
    for (const _ of ['the first save', 'its repeat']) ok(await child.save('paid', add(1)));
    expect((await spentOn(parts, 'leaf')).value).toBe(10);

    ok(await parts.lead.patch('/records/leaf', { writes: [{ field: 'calls', add: 1 }] }));
    expect(ok(await parts.lead.get('/records/child')).fields.calls.value).toBe(1);
  });

  test("children's first writes count together, and a raised budget counts at once", async () => {
    const { roots, parts, child } = await newTree();
    const split = () => child.split('more', { id: 'a', ...add(6) }, { id: 'b', ...add(6) });
    expect(refusal(await split())).toBe('409 LIMIT_REACHED');
    expect([await allIds(parts.lead, ''), (await spentOn(roots, 'root')).value]).toEqual([['child', 'leaf'], 0]);
    ok(await roots.lead.patch('/records/root', set('budget', 12)));
    ok(await split(), 201);
    expect(await spentOn(parts, 'b')).toMatchObject({ value: 12, max: 12 });
  });

  test('the budget outlives a record in the middle, and nothing is spent once its holder has expired', async () => {
    const { roots, parts, child } = await newTree();
    await child.release();
    ok(await parts.lead.send('DELETE', '/records/child'), 204);
    ok(await parts.lead.patch('/records/leaf', add(4)));
    expect((await spentOn(roots, 'root')).value).toBe(4);
    await roots.expire('root');
    expect(refusal(await parts.lead.patch('/records/leaf', add(1)))).toBe('409 LIMIT_REACHED');
  });

  test("an edit that splits a tree's budget, or hides what its children have counted, is unsafe", async () => {
    const { roots, parts } = await newTree();
    ok(await parts.lead.patch('/records/leaf', { writes: [{ field: 'calls', add: 1 }] }));
    const problemsOf = async ({ tryEdit }, fields: object) => (await tryEdit({ fields })).unsafe?.problems.join();
    const renamed = ({ spent, ...others }) => ({ ...others, cost: { ...spent, renamedFrom: 'spent' } });
    expect(await problemsOf(roots, renamed(ROOT_FIELDS))).toMatch(/"spent" is no longer shared .* 1 record /);
    expect(await problemsOf(parts, renamed(PART_FIELDS))).toMatch(/"spent" is no longer shared .* 2 records/);
    expect(await problemsOf(roots, { ...ROOT_FIELDS, calls: COUNTER })).toMatch(/"calls" is now shared/);
    await parts.edit({ fields: { ...PART_FIELDS, tokens: COUNTER } });
    await roots.edit({ fields: { ...ROOT_FIELDS, tokens: COUNTER } });
  });
});
