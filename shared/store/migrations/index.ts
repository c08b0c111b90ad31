import { baseline } from './009-baseline.ts';
import { routines } from './010-routines.ts';
import { issuers } from './011-issuers.ts';
import { feed, feedIndexes } from './012-feed.ts';
import { work, workIndexes } from './013-work.ts';
import { fieldIndexes, listIndexes } from './014-field-indexes.ts';
import { callIndexes, calls } from './015-calls.ts';
import { classEdits } from './016-class-edits.ts';
import { restores } from './017-restores.ts';
import { signIn } from './018-sign-in.ts';
import { schedules } from './019-schedules.ts';
import { limitIndexes, limits } from './020-limits.ts';
import { children } from './021-children.ts';
import { recordRoleIndexes, recordRoles } from './022-record-roles.ts';
import { leaseTokens } from './023-lease-tokens.ts';
import { upstreams } from './024-upstreams.ts';
import { files } from './025-files.ts';
import { traces } from './026-traces.ts';
import { webhooks } from './027-webhooks.ts';
import type { Migration } from './migration.ts';

/** Forward only, and a released one is never edited. They hold tables, indexes and backfills, and no function. */
export const MIGRATIONS: Migration[] = [
  { number: 9, name: 'baseline', sql: baseline },
  { number: 10, name: 'routines', sql: routines },
  { number: 11, name: 'issuers', sql: issuers },
  { number: 12, name: 'feed', sql: feed, indexes: feedIndexes },
  { number: 13, name: 'work', sql: work, indexes: workIndexes },
  { number: 14, name: 'field-indexes', sql: fieldIndexes, indexes: listIndexes },
  { number: 15, name: 'calls', sql: calls, indexes: callIndexes, breaking: true },
  { number: 16, name: 'class-edits', sql: classEdits },
  { number: 17, name: 'restores', sql: restores },
  { number: 18, name: 'sign-in', sql: signIn },
  { number: 19, name: 'schedules', sql: schedules },
  { number: 20, name: 'limits', sql: limits, indexes: limitIndexes },
  { number: 21, name: 'children', sql: children },
  { number: 22, name: 'record-roles', sql: recordRoles, indexes: recordRoleIndexes, breaking: true },
  { number: 23, name: 'lease-tokens', sql: leaseTokens },
  { number: 24, name: 'upstreams', sql: upstreams },
  { number: 25, name: 'files', sql: files },
  { number: 26, name: 'traces', sql: traces },
  { number: 27, name: 'webhooks', sql: webhooks },
];
