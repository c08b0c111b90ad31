// Random calls for non-interference.test.ts. Each operation of the gateway needs an entry in CALLS.

const text = (more = {}) => ({ type: 'string', mode: 'soft', ...more });
const ALL = { read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true };

export const CASES = {
  fields: {
    customer: text({ immutable: true }),
    kind: text({ immutable: true }),
    topic: text({ search: true, index: true }),
    urgency: { type: 'integer', mode: 'soft', index: true },
    needs: { type: 'array', mode: 'soft' },
    log: { type: 'append', search: true },
    spent: { type: 'integer', mode: 'counter', max: 1000 },
    fix: { type: 'task', lease: '1h', dependsOn: 'needs', priorityBy: 'urgency' },
    review: { type: 'task', lease: '1h', groupBy: 'kind' },
    bill: { type: 'task', lease: '1h', groupBy: 'customer', groupLimits: { concurrency: 2 } },
  },
  roles: {
    operator: { identities: ['apikey:operator'], ...ALL },
    customer: { identities: ['apikey:customers/*'], records: { customer: '$name' }, ...ALL },
    // A second role, so that this customer's scopes differ from record to record.
    partner: {
      identities: ['apikey:customers/acme'],
      records: { customer: 'partner', kind: 'open' },
      read: ['topic', 'kind', 'review'],
      write: ['topic'],
      claim: ['review'],
    },
  },
  checkpoint: { sections: ['goal'] },
  ttl: { after: '24h', onExpire: 'archive' },
};

export const WORDS = ['apple', 'pear', 'plum', 'fig'];
export const TASKS = ['fix', 'review', 'bill'];
/** Each database puts its own latest cursor of the feed in place of this. */
export const FEED_CURSOR = 'FEED_CURSOR';

export function randomFrom(seed: number) {
  let state = seed;
  function below(bound: number) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  }
  const pick = (items) => items[below(items.length)];
  return { below, pick, maybe: (value) => (below(2) ? value : undefined) };
}

/** One customer. Its ids lie among the others' in every order. */
export function createAgent(name: string, seed: number, ownIds: string[], otherIds: string[]) {
  const random = randomFrom(seed);
  const { below, pick, maybe } = random;
  const words = () => `${pick(WORDS)} ${pick(WORDS)}`;
  const agent = {
    ...random,
    name,
    ownIds,
    /** What its claims gave, and it has not released. */
    leases: [] as { id: string; field: string; version: number }[],
    /** The last list that had a further page. */
    nextPage: undefined as object | undefined,
    id: () => pick(below(4) ? ownIds : otherIds),
    task: () => ({ id: agent.id(), field: pick(TASKS) }),
    lease: () => (below(5) && agent.leases.at(-1)) || { ...agent.task(), version: 1 },
    writes: () => [
      { field: 'topic', value: words() },
      ...pick([
        [{ field: 'urgency', value: below(3) }],
        [{ field: 'log', value: words() }],
        [{ field: 'spent', add: 1 + below(5) }],
        [{ field: 'needs', value: [agent.id()] }],
        [{ field: 'urgency', value: 1, expected_version: 1 }],
        [],
      ]),
    ],
    where: () => maybe([pick([`kind:${pick(['open', 'closed'])}`, `urgency:${below(3)}`, 'customer:zeta'])]),
    words,
  };
  return agent;
}

type Agent = ReturnType<typeof createAgent>;

/** The input of each operation, without its class. */
export const CALLS: Record<string, (agent: Agent) => object> = {
  whoami: () => ({}),
  list_classes: () => ({}),
  describe_class: () => ({}),
  // An id is shared, so it takes none of the others'.
  create_record: ({ pick, ownIds, writes, below }) => ({
    id: `${pick(ownIds)}-${below(9)}`,
    writes: [
      ...writes(),
      pick([
        { field: 'kind', value: 'open' },
        { field: 'kind', value: 'closed' },
        { field: 'customer', value: 'zeta' },
      ]),
    ],
  }),
  get_record: ({ id, maybe, below }) => ({
    id: id(),
    fields: maybe(['topic', 'fix']),
    archived: !below(5) || undefined,
  }),
  list_records: ({ nextPage, pick, maybe, below, where, words }) =>
    maybe(nextPage) ?? {
      limit: 1 + below(4),
      ...pick([
        { archived: true },
        { prefix: maybe('r1'), where: where() },
        { where: [`${pick(TASKS)}:${pick(['ready', 'held', 'blocked'])}`] },
        { where: ['fix:ready'], order_by: pick(['fix', '-fix', 'review']) },
        { search: words(), where: where() },
        { search: `"${words()}" ${pick(WORDS)} -${pick(WORDS)}`, order_by: maybe('@created') },
        { order_by: pick(['@created', '-@created', '@updated', '-@updated', 'topic', '-urgency']), where: where() },
      ]),
    },
  write: ({ id, writes }) => ({ id: id(), writes: writes() }),
  claim: ({ task }) => task(),
  claim_next: ({ pick, maybe, where }) => ({
    field: pick(TASKS),
    where: where(),
    limit: maybe(2),
    fields: maybe(['topic']),
  }),
  renew: ({ lease }) => lease(),
  release: ({ lease, pick }) => ({
    ...lease(),
    ...pick([{ done: true }, { failed: true }, { until: { children: true } }, {}]),
  }),
  save_step: ({ lease, pick, words }) => ({ ...lease(), name: pick(['draft', 'final']), value: words() }),
  list_steps: ({ lease }) => ({ ...lease(), version: undefined }),
  create_children({ lease, below, writes }) {
    const { id, ...held } = lease();
    const name = `part${below(3)}`;
    const child = (index) => ({ class: 'cases', id: `${id}-${name}-${index}`, task: 'fix', writes: writes() });
    return { id, ...held, name, children: [0, 1].map(child) };
  },
  list_children: ({ lease, maybe }) => ({
    ...lease(),
    version: undefined,
    limit: maybe(1),
    fields: maybe(['topic']),
    overview: true,
  }),
  reopen: ({ task }) => task(),
  cancel: ({ task }) => task(),
  count_tasks: ({ pick }) =>
    pick([{ field: 'fix' }, { field: 'review', by: 'group', limit: 1 }, { field: 'bill', by: 'group' }]),
  task_errors: ({ pick, where }) => ({ field: pick(TASKS), where: where() }),
  reopen_many: ({ pick, maybe }) => ({ field: pick(TASKS), state: pick(['cancelled', 'done']), dry_run: maybe(true) }),
  // Without a prefix it would leave the other calls nothing to claim.
  cancel_many: ({ pick, id }) => ({ field: pick(TASKS), state: pick(['ready', 'blocked']), prefix: id() }),
  pause: ({ pick }) => ({ field: pick(TASKS) }),
  resume: ({ pick }) => ({ field: pick(TASKS) }),
  delete_record: ({ id, below }) => ({ id: id(), archived: !below(2) || undefined }),
  checkpoint: ({ id, words }) => ({ id: id(), role: 'customer', sections: { goal: words() } }),
  history: ({ id, below }) => ({ id: id(), archived: !below(5) || undefined }),
  class_history: ({ pick, maybe, below }) => ({
    limit: pick([1 + below(5), 100]),
    field: below(4) ? undefined : 'topic',
    prefix: below(4) ? undefined : 'r1',
    ...pick([{ cursor: FEED_CURSOR }, { cursor: FEED_CURSOR }, { order: maybe('newest') }]),
  }),
  batch: (agent) => ({
    atomic: agent.maybe(true),
    calls: [1, 2].map(() => {
      const operation = agent.pick(['write', 'get_record', 'claim', 'claim_next', 'create_record', 'cancel']);
      return { operation, ...CALLS[operation](agent) };
    }),
  }),
};

/** They need a role that holds on all records. Every other operation must also succeed. */
export const ALWAYS_REFUSED = ['pause', 'resume'];
