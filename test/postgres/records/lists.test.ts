import { expect, test } from 'vitest';
import { ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

async function allIds(caller, query: string) {
  const ids = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = ok(await caller.get(`/records?${query}&cursor=${cursor}`));
    ids.push(...page.records.map(({ id }) => id));
    cursor = page.next_cursor;
  }
  return ids;
}

onEveryDeployment(({ newClass }) => {
  test('pages cover every record once, in id order, and the last has no cursor', async () => {
    const { lead, create } = await newClass();
    for (const id of ['b', 'é', 'a', '😀', 'B', 'ab']) await create(id);
    for (const limit of [1, 2, 500])
      expect(await allIds(lead, `limit=${limit}`)).toEqual(['B', 'a', 'ab', 'b', 'é', '😀']);
    expect(ok(await lead.get('/records?limit=6')).next_cursor).toBeNull();
  });

  test('a prefix is literal', async () => {
    const { lead, create } = await newClass();
    for (const id of ['a_1', 'a_2', 'ab1', 'a%1', 'a\\1', 'a 1', 'b']) await create(id);
    const cases = { a_: ['a_1', 'a_2'], 'a%': ['a%1'], 'a\\': ['a\\1'], 'a ': ['a 1'], c: [] };
    for (const [prefix, ids] of Object.entries(cases)) {
      expect(await allIds(lead, `limit=1&${new URLSearchParams({ prefix })}`)).toEqual(ids);
    }
  });

  test('where is typed by the field, and follows writes', async () => {
    const { lead, create } = await newClass();
    const long = `a:b,${'x'.repeat(5000)}`;
    await create('a', { status: 'open', severity: 1, data: { x: 1, y: 2 } });
    await create('b', { status: 'open', severity: 2, summary: long });
    await create('c', { status: 'resolved', severity: 1, summary: '1' });
    const matching = (...where) => allIds(lead, `limit=1&${new URLSearchParams(where.map((one) => ['where', one]))}`);
    expect(await matching('status:open')).toEqual(['a', 'b']);
    expect(await matching('status:open', 'severity:1.0')).toEqual(['a']);
    expect(await matching('status:open', 'status:resolved', 'severity:1')).toEqual(['a', 'c']);
    expect(await matching('data:{"y":2,"x":1}')).toEqual(['a']);
    expect(await matching(`summary:${long}`)).toEqual(['b']);
    expect(await matching('summary:1')).toEqual(['c']);
    ok(await lead.patch('/records/c', set('summary', '2')));
    expect(await matching('summary:1')).toEqual([]);
  });

  test('a query that cannot be followed is refused', async () => {
    const { lead } = await newClass();
    const invalid = [
      'limit=0',
      'limit=501',
      'limit=x',
      'limit=1&limit=2',
      'cursor=!',
      'cursor=AA',
      'archived=maybe',
      'where=status',
      'where=findings:1',
      'prefix=%00',
      'prefix=%ff',
      'wehre=a:b',
      '__proto__=1',
    ];
    for (const query of invalid)
      expect(refusal(await lead.get(`/records?${query}`)), query).toBe('400 INVALID_REQUEST');
    expect(refusal(await lead.get('/records?where=severity:high'))).toBe('400 INVALID_VALUE');
    expect(refusal(await lead.get('/records?where=nope:1'))).toBe('400 UNKNOWN_FIELD');
  });
});
