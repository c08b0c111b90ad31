import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUND } from './support/faults.ts';
import { callsOf, editionDuring, isOk, type Journal } from './support/journal.ts';
import { type ReplicatedPostgres, startReplicatedPostgres } from './support/replicated-postgres.ts';
import { runFaults } from './support/run-faults.ts';
import { checkJournal, WORKLOADS } from './workloads/index.ts';

let postgres: ReplicatedPostgres;
beforeAll(async () => {
  postgres = await startReplicatedPostgres();
});
afterAll(() => postgres?.stop());

const some = (pattern: RegExp) => expect.arrayContaining([expect.stringMatching(pattern)]);

describe('a round of every fault', () => {
  const journal: Journal = { clock: 0, calls: [], edits: [] };
  const injected: string[] = [];
  beforeAll(() => runFaults(postgres, journal, { seed: 1, rounds: 1, onFault: (fault) => injected.push(fault) }));

  test('breaks no promise', () => {
    expect(checkJournal(journal)).toEqual({});
  });

  test('loses replies to every workload that retries, and meets every refusal that guards a promise', () => {
    expect(injected.toSorted()).toEqual(ROUND.toSorted());
    const repeated = journal.calls.filter((call) => call.method !== 'GET' && call.lost > 0 && isOk(call));
    expect(repeated.map(({ client }) => client.split('-')[0])).toEqual(
      expect.arrayContaining(['registers', 'premises', 'fences', 'appends', 'archives', 'steps', 'budgets']),
    );
    expect([...new Set(journal.calls.map(({ label, outcome }) => `${label}: ${outcome}`))]).toEqual(
      expect.arrayContaining([
        ...['swap', 'change shift', 'work', 'append', 'append extra', 'read archive'].map((label) => `${label}: OK`),
        'swap: CONFLICT',
        'change shift: CONFLICT',
        'work: LEASE_LOST',
        'append extra: UNKNOWN_FIELD',
        'spend: LIMIT_REACHED',
      ]),
    );
  });

  const last = (copy: Journal, label: string) => callsOf(copy, label).filter(isOk).at(-1);
  const finalPage = (copy: Journal, id: string) =>
    callsOf(copy, 'final history').find(({ path }) => path.includes(`/${id}/`))?.reply.events;
  const forgeries: [string, string, RegExp, (copy: Journal) => unknown][] = [
    [
      'a stale read',
      'registers',
      /went back behind/,
      (copy) => Object.assign(callsOf(copy, 'final read')[0].reply.fields, { register: { version: 0 } }),
    ],
    ['a lost append', 'appends', /is not in entries/, (copy) => finalPage(copy, 'ledger').splice(1, 2)],
    ['an event that a follower missed', 'followers', /got/, (copy) => callsOf(copy, 'follow')[0].reply.events.shift()],
    [
      'a value that a follower of the class never heard of',
      'classFollowers',
      /rebuilt another class/,
      (copy) => callsOf(copy, 'last list')[0].reply.records.pop(),
    ],
    [
      'an archive without its last entry',
      'archives',
      /other content/,
      (copy) =>
        callsOf(copy, 'read archive')
          .find((call) => call.reply.fields)
          ?.reply.fields.entries.entries.pop(),
    ],
    [
      'a lost archive',
      'archives',
      /did not find/,
      (copy) => callsOf(copy, 'read archive').map((call) => Object.assign(call, { outcome: 'NOT_FOUND' })),
    ],
    [
      'a write that outdated rules allowed',
      'edits',
      /no longer in force/,
      (copy) =>
        Object.assign(callsOf(copy, 'append extra').find((call) => editionDuring(copy, call) === 'narrow') ?? {}, {
          outcome: 'OK',
          reply: last(copy, 'append extra')?.reply,
        }),
    ],
  ];
  test.each(forgeries)('fails the check once %s is forged into its journal', (_, workload, violation, forge) => {
    const copy = structuredClone(journal);
    forge(copy);
    expect(checkJournal(copy, { [workload]: WORKLOADS[workload] })[workload]).toEqual(some(violation));
  });
});
