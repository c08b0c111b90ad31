import { rules } from './001-rules.ts';
import { records } from './002-records.ts';
import { calls } from './003-calls.ts';
import { reads } from './004-reads.ts';
import { expiry } from './005-expiry.ts';
import { writes } from './006-writes.ts';
import { tasks } from './007-tasks.ts';
import { identities } from './008-identities.ts';
import { batches } from './009-batches.ts';
import { routines } from './010-routines.ts';
import { issuers } from './011-issuers.ts';
import { feed, feedIndexes } from './012-feed.ts';
import { work, workIndexes } from './013-work.ts';
import { fieldIndexes, listIndexes } from './014-field-indexes.ts';
import type { Migration } from './migration.ts';

/**
 * Forward only, and a released one is never edited. From number 10 on they hold only tables, indexes
 * and backfills: the functions in ../routines replace those of the first nine.
 */
export const MIGRATIONS: Migration[] = [
  { number: 1, name: 'rules', sql: rules },
  { number: 2, name: 'records', sql: records },
  { number: 3, name: 'calls', sql: calls },
  { number: 4, name: 'reads', sql: reads },
  { number: 5, name: 'expiry', sql: expiry },
  { number: 6, name: 'writes', sql: writes },
  { number: 7, name: 'tasks', sql: tasks },
  { number: 8, name: 'identities', sql: identities },
  { number: 9, name: 'batches', sql: batches },
  { number: 10, name: 'routines', sql: routines },
  { number: 11, name: 'issuers', sql: issuers },
  { number: 12, name: 'feed', sql: feed, indexes: feedIndexes },
  { number: 13, name: 'work', sql: work, indexes: workIndexes },
  { number: 14, name: 'field-indexes', sql: fieldIndexes, indexes: listIndexes },
];
