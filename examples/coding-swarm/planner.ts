import type { ClassClient } from 'slateplane-client';
import type { Changes } from './classes.ts';

/** A small web shop. Each change is `[id, priority, ...the changes that it needs]`. */
export const PLAN: [id: string, priority: number, ...needs: string[]][] = [
  ['config', 9],
  ['schema', 9],
  ['logging', 5, 'config'],
  ['database', 8, 'config', 'schema'],
  ['router', 8, 'config'],
  ['users', 7, 'database'],
  ['sessions', 7, 'users'],
  ['sign-in', 7, 'sessions', 'router'],
  ['products', 6, 'database'],
  ['catalogue', 6, 'products', 'router'],
  ['images', 3, 'products'],
  ['search', 4, 'catalogue'],
  ['stock', 5, 'products'],
  ['cart', 6, 'catalogue', 'sessions'],
  ['prices', 6, 'products'],
  ['taxes', 5, 'prices'],
  ['checkout', 8, 'cart', 'taxes', 'stock'],
  ['payments', 8, 'checkout'],
  ['email', 4, 'logging'],
  ['receipts', 3, 'payments', 'email'],
  ['refunds', 3, 'payments'],
  ['admin', 2, 'sign-in'],
  ['metrics', 2, 'logging'],
  ['health', 2, 'router'],
  ['styles', 1],
  ['readme', 0],
  ['legacy-import', 5, 'schema'],
  ['old-orders', 4, 'legacy-import'],
  ['sales-report', 2, 'old-orders', 'prices'],
  ['rewrite-in-rust', 1],
];

/** Creates the whole plan in one commit, so that no builder starts on half of it. */
export async function plan(changes: ClassClient<Changes>): Promise<void> {
  const calls = PLAN.map(([id, priority, ...needs]) => ({
    operation: 'create_record' as const,
    id,
    writes: { title: `Add ${id}`, priority, needs },
  }));
  await changes.batch(calls, { atomic: true });
}
