import { expect, test } from 'vitest';
import { sha256 } from '../../shared/records/values.ts';
import { MIGRATIONS } from '../../shared/store/migrations/index.ts';

// A database never runs a migration again, so an edit would reach new databases only. Add a migration instead.
const RELEASED = [
  'HC4CxZ7vd9n3l2Ez', // rules
  'dxApdh93Fduisths', // records
  '1uNG_cmZ56riGJD4', // calls
  '7FWI-S_gjWkI23fh', // reads
  'h0plWg4LMqGHNz-1', // expiry
  'k3KXWQErqeRhpjOt', // writes
  'k4K-OKJNHi9YjyUk', // tasks
  'lwOPq7tvVZZpuEly', // identities
  'MoHqZx93-D0t9Klw', // batches
];

test('migrations are numbered in order, and no released one has been edited', () => {
  expect(MIGRATIONS.slice(0, RELEASED.length).map(({ sql }) => sha256(sql).slice(0, 16))).toEqual(RELEASED);
  expect(MIGRATIONS.map(({ number }) => number)).toEqual(MIGRATIONS.map((_, index) => index + 1));
});

test('later migrations define no function', () => {
  for (const { sql } of MIGRATIONS.slice(9)) expect(sql).not.toMatch(/create (or replace )?function/i);
});
