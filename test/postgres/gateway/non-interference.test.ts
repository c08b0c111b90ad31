// A customer gets the same answers from a database that has only its records, and from one in which others are at work.
import { expect, test } from 'vitest';
import { GENERAL_TOOLS } from '../../../functions/gateway/mcp/tools.ts';
import { OPERATIONS } from '../../../functions/gateway/operations/index.ts';
import { isChange } from '../../../functions/gateway/operations/operation.ts';
import { ALWAYS_REFUSED, CALLS, createAgent, randomFrom, TASKS, WORDS } from './non-interference/calls.ts';
import { LONG_AGO, startWorld, type World } from './non-interference/world.ts';

const SEED = Number(process.env.SEED ?? 1);
const ROUNDS = Number(process.env.ROUNDS ?? 6);
const MCP_PATHS = ['/mcp', '/mcp/classes/cases'];
const WAYS = ['http', ...MCP_PATHS];
/** More than any one call takes. */
const STRIDE = 10_000;

const idsFrom = (first: number, count: number) => Array.from({ length: count }, (_, index) => `r${first + 4 * index}`);
const [OWN, PARTNERS, ZETAS, UNSHARED] = [idsFrom(0, 14), idsFrom(1, 3), idsFrom(2, 60), idsFrom(3, 30)];
/** Another customer's record, which nobody works on. */
const STUCK = 'stuck';

async function seed(world: World, ids: string[], values: object) {
  const { pick, below } = randomFrom(ids.length);
  const calls = ids.map((id) => {
    const all = {
      kind: pick(['open', 'closed']),
      topic: `${pick(WORDS)} ${pick(WORDS)}`,
      urgency: below(3),
      ...values,
    };
    return { operation: 'create_record', id, writes: Object.entries(all).map(([field, value]) => ({ field, value })) };
  });
  expect((await world.call('operator', 'batch', { calls, atomic: true })).answer.error).toBeUndefined();
}

function learn(agent, name: string, input, answer) {
  if (answer?.error) return;
  const leases =
    { claim: [{ ...answer, id: input.id }], claim_next: answer?.claims ?? [answer ?? []].flat() }[name] ?? [];
  for (const { id, version } of leases) if (version) agent.leases.push({ id, field: input.field, version });
  if (name === 'release') agent.leases = agent.leases.filter(({ version }) => version !== input.version);
  if (name === 'list_records')
    agent.nextPage = answer.next_cursor ? { ...input, cursor: answer.next_cursor } : undefined;
}

async function allPages(world: World, who: string, name: string, input: object) {
  const items = [];
  for (let cursor: string | undefined, more = true; more; ) {
    const { answer } = await world.call(who, name, { ...input, cursor });
    items.push(...(answer.records ?? answer.events));
    [cursor, more] = [answer.next_cursor, answer.records ? answer.next_cursor !== null : answer.more];
  }
  return items;
}

/** Where a caller has all the records, it gets what an unlimited one does. */
async function expectNothingMissing(alone: World, who: string) {
  const orders = ['@created', '-@created', '@updated', '-@updated', 'topic', '-urgency', '-fix'].map((order_by) => ({
    order_by,
  }));
  for (const [name, input] of [
    ...[{}, { archived: true }, { search: 'apple pear' }, ...orders].map((one) => [
      'list_records',
      { ...one, limit: 4 },
    ]),
    ['class_history', { limit: 40 }],
  ]) {
    expect(await allPages(alone, who, name, input)).toEqual(await allPages(alone, 'operator', name, input));
  }
  for (const field of TASKS) {
    const counts = async (one) =>
      (await alone.call(one, 'count_tasks', { field, by: field === 'fix' ? undefined : 'group' })).answer;
    expect(await counts(who)).toEqual(await counts('operator'));
  }
}

test('every operation has its random calls', () => {
  expect(Object.keys(CALLS).toSorted()).toEqual(OPERATIONS.map(({ name }) => name).toSorted());
});

test.each([
  ['one role', 'solo'],
  ['two roles', 'acme'],
])("other customers' records change no answer for a caller with %s", { timeout: 300_000 }, async (_what, customer) => {
  const [alone, crowded] = await Promise.all([startWorld(), startWorld()]);
  const inBoth = <Result>(act: (world: World) => Promise<Result>) => Promise.all([alone, crowded].map(act));
  let clock = 0;
  const skip = () => {
    clock += STRIDE;
    return inBoth((world) => world.skipTo(clock));
  };

  await seed(crowded, ZETAS, { customer: 'zeta' });
  await seed(crowded, [STUCK], { customer: 'idle' });
  await seed(crowded, UNSHARED, { customer: 'partner', kind: 'closed' });
  await crowded.database`update slateplane.records set created_at = ${LONG_AGO}`;
  await crowded.database`update slateplane.tasks set ready_at = ${LONG_AGO}`;
  await skip();
  await inBoth(async (world) => {
    await seed(world, OWN.slice(1), { customer });
    await seed(world, OWN.slice(0, 1), { customer, needs: [STUCK] });
    if (customer === 'acme') await seed(world, PARTNERS, { customer: 'partner', kind: 'open' });
  });

  const who = `customers/${customer}`;
  const agent = createAgent(customer, SEED, OWN, [...PARTNERS, ...PARTNERS, ...ZETAS.slice(0, 5), UNSHARED[0], STUCK]);
  const other = createAgent('zeta', SEED + 1, ZETAS, OWN);
  const changes = OPERATIONS.filter(isChange).map(({ name }) => name);
  for (const path of MCP_PATHS) {
    const [tools, toolsAmongOthers] = await inBoth((world) => world.tools(who, path));
    expect(toolsAmongOthers).toEqual(tools);
    expect(Object.keys(CALLS)).toEqual(expect.arrayContaining(tools.map(({ name }) => name)));
  }

  async function compare(name: string, input: object, way: string, key?: string, as = who) {
    await skip();
    const [expected, actual] = await inBoth((world) => world.call(as, name, input, way, key));
    expect(actual.told, `${name} ${JSON.stringify(input)} by ${way}`).toBe(expected.told);
    expect(expected.answer?.error?.code).not.toBe('INTERNAL');
    learn(agent, name, input, expected.answer);
    return !expected.answer?.error;
  }

  const succeeded = new Set<string>();
  const aboutClasses = ['list_classes', 'describe_class'];
  // The calls with the most ways to go wrong come more often.
  const names = [...Object.keys(CALLS), 'list_records', 'list_records', 'list_records', 'class_history', 'claim_next'];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, name] of names.entries()) {
      const change = other.pick(changes);
      const changed = CALLS[change](other);
      if (index % 2 === 0)
        learn(other, change, changed, (await crowded.call('customers/zeta', change, changed)).answer);

      const wanted = WAYS[(round + index) % WAYS.length];
      const isOffered = GENERAL_TOOLS.has(name) && !(aboutClasses.includes(name) && wanted !== '/mcp');
      const [way, input] = [isOffered ? wanted : 'http', CALLS[name](agent)];
      const key = changes.includes(name) ? agent.maybe(`key-${clock}`) : undefined;
      if (await compare(name, input, way, key)) succeeded.add(name);
      if (key && agent.maybe(true)) await compare(name, input, way, key);
    }
    await crowded.expire(other.pick(ZETAS), true);
    await skip();
    const [id, isSwept] = [agent.pick(OWN.slice(1)), agent.maybe(true)];
    if (round % 3 === 0) await inBoth((world) => world.expire(id, isSwept));
    // The others' calls would sweep it too, and take a version in doing so.
    await compare('list_records', { archived: true }, 'http');
    await compare('class_history', { order: 'newest', limit: 3 }, 'http');
  }
  const unproven = () => Object.keys(CALLS).filter((name) => !succeeded.has(name));
  for (let tries = 0; tries < 30 && unproven().length > ALWAYS_REFUSED.length; tries++) {
    await compare('claim_next', { field: agent.pick(TASKS) }, 'http');
    for (const name of unproven()) if (await compare(name, CALLS[name](agent), 'http')) succeeded.add(name);
  }
  expect(unproven()).toEqual(ALWAYS_REFUSED);
  for (const [name, input] of [
    ['class_history', { order: 'newest', limit: 3, before: 1_000_000 }],
    ['list_records', { limit: 3, 'where.at_max': 'spent:false' }],
  ] as const) {
    expect(await compare(name, input, 'http'), name).toBe(true);
  }

  if (customer === 'solo') await expectNothingMissing(alone, who);

  // Chance must not decide whether each operation meets a hidden record, or a caller that has none of its own.
  await crowded.expire(UNSHARED[1], true);
  await compare('write', { id: OWN[0], writes: [{ field: 'needs', value: [STUCK] }] }, 'http');
  await skip();
  await inBoth((world) => world.call('operator', 'pause', { field: 'fix' }));
  await compare('claim_next', { field: 'fix', limit: 1 }, 'http', undefined, 'customers/new');
  for (const { name, input } of OPERATIONS) {
    const targets = 'id' in input.entries && name !== 'create_record' ? [{ id: STUCK }] : [{}];
    if ('archived' in input.entries && 'id' in input.entries) targets.push({ id: UNSHARED[1], archived: true });
    for (const target of targets) {
      const given = { ...CALLS[name](agent), archived: undefined, ...target };
      await compare(name, given, 'http', undefined, 'id' in target ? who : 'customers/new');
    }
  }
});
