import { describeClass, listClasses, whoami } from './classes.ts';
import { classHistory } from './feed.ts';
import type { AnyOperation } from './operation.ts';
import { getRecord, history, listRecords } from './reads.ts';
import { claim, claimNext, release, renew, reopen } from './tasks.ts';
import { checkpoint, createRecord, write } from './writes.ts';

export const OPERATIONS: readonly AnyOperation[] = [
  whoami,
  listClasses,
  describeClass,
  createRecord,
  getRecord,
  listRecords,
  write,
  claim,
  claimNext,
  renew,
  release,
  reopen,
  checkpoint,
  history,
  classHistory,
];
