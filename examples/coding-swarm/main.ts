// `npm run swarm`
import { type ClassClient, createClient } from 'slateplane-client';
import { runBuilders } from './builders.ts';
import type { Changes } from './classes.ts';
import { type Gateway, withGateway } from './gateway.ts';
import { lead } from './lead.ts';
import { PLAN, plan } from './planner.ts';
import { review } from './reviewer.ts';
import { supervise } from './supervisor.ts';

const stop = new AbortController();
const { signal } = stop;
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());

const [kept] = process.argv.slice(2);
console.log(`Starting a gateway on ${kept ?? 'a throwaway database'}...`);
await withGateway(async ({ url, keys }) => {
  const as = (name: keyof Gateway['keys']): ClassClient<Changes> =>
    createClient({ url, token: keys[name] }).class('changes');

  await plan(as('planner'));
  console.log(`The planner has created ${PLAN.length} changes.`);
  try {
    await Promise.all([
      runBuilders(as('supervisor'), { url, token: keys.builder }, signal),
      review(as('reviewer'), signal),
      lead(as('lead'), signal),
      supervise(as('supervisor'), signal).then(() => stop.abort()),
    ]);
  } finally {
    stop.abort();
  }
}, kept);
