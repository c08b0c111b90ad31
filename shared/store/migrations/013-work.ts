import type { Index } from './migration.ts';

/** Priorities, dependencies, failure and approvals. docs/contributing/queue.md says how the tables work together. */
export const work = /* sql */ `
alter table slateplane.tasks
  add stopped text,
  -- The negated priority, so that the queue is read in ascending order.
  add rank float8 not null default 0,
  add failures int not null default 0,
  -- A call's max_attempts is compared with the attempts since then.
  add attempts_at_reopen int not null default 0,
  -- Of the event behind last_error: a failed release, a cancellation, or the claim that lapsed.
  add error_version bigint,
  add lapsed_owner text;

-- Until a vacuum, claim-next reads past the index entries of the tasks that have left the queue.
alter table slateplane.tasks set (autovacuum_vacuum_scale_factor = 0.02);

-- Leases that had lapsed and were back in the queue become due again, and are then counted as lapses.
update slateplane.tasks set due_at = lease_until where owner is not null and due_at is null;

-- A retry has been given this reply.
alter table slateplane.replies add replayed boolean not null default false;

-- These three follow the classes' specs. A class that uses none of it has no row in any of them.
create table slateplane.class_rules (
  class_key int primary key,
  -- The part of the spec from which the rules were made.
  definition jsonb,
  idle_seconds float8,
  keep_archive_seconds float8
);

create table slateplane.task_rules (
  class_key int not null,
  field text collate "C" not null,
  priority_slot text collate "C",
  depends_slot text collate "C",
  after text[] collate "C" not null,
  max_attempts int,
  backoff_seconds float8,
  primary key (class_key, field)
);

create table slateplane.value_rules (
  class_key int not null,
  relied_slot text collate "C" not null,
  slot text collate "C" not null,
  primary key (class_key, relied_slot, slot)
);

-- The ids in live records' dependsOn fields, so that an id's dependants can be found.
create table slateplane.dependencies (
  record_key bigint not null,
  class_key int not null,
  slot text collate "C" not null,
  id text collate "C" not null,
  primary key (record_key, slot, id)
);
create index dependencies_by_id on slateplane.dependencies (class_key, slot, id, record_key);

-- Tasks that were done when their record expired or was deleted.
create table slateplane.finished_tasks (
  class_key int not null,
  id text collate "C" not null,
  field text collate "C" not null,
  primary key (class_key, id, field)
);

-- What a commit has left to be done after it.
create table slateplane.chores (
  key bigint generated always as identity primary key,
  class_key int not null,
  kind text not null check (kind in ('task', 'dependants', 'record', 'purge')),
  id text collate "C" not null,
  field text collate "C",
  -- For 'dependants', the last one that has been seen to.
  record_key bigint not null
);
create index chores_by_id on slateplane.chores (class_key, id);

-- The ready tasks by the values of some fields, for a claim-next whose filter is costly without.
create table slateplane.filtered_queues (
  key int generated always as identity primary key,
  class_key int not null,
  field text collate "C" not null,
  slots text[] collate "C" not null,
  max_attempts int not null,
  -- Set while tasks with greater record keys may lack their entry.
  filled_to bigint default 0,
  used_at timestamptz not null default now()
);
create index filtered_queues_by_task on slateplane.filtered_queues (class_key, field);

create table slateplane.queue_entries (
  record_key bigint not null,
  values_hash bigint not null,
  rank float8 not null,
  queue_key int not null,
  primary key (record_key, queue_key)
);
create index queue_entries_in_order on slateplane.queue_entries (queue_key, values_hash, rank, record_key);

-- The sum of a stage's amounts is its number of tasks. Changes only add rows, so they never wait for each other.
create table slateplane.tallies (
  class_key int not null,
  field text collate "C" not null,
  stage text not null,
  amount bigint not null
);
insert into slateplane.tallies
select class_key, field,
  case when done then 'done' when due_at is null then 'ready' when owner is null then 'delayed' else 'held' end, count(*)
from slateplane.tasks where not archived group by 1, 2, 3;
create index tallies_by_task on slateplane.tallies (class_key, field);
`;

/** The expression of the routine stage_of. */
const STAGE = `(case when done then 'done' when stopped is not null then stopped when due_at is null then 'ready'
                     when owner is null then 'delayed' else 'held' end)`;

export const workIndexes: Index[] = [
  {
    name: 'tasks_ready',
    table: 'tasks',
    on: `(class_key, field, rank, record_key)
         where due_at is null and stopped is null and not done and not archived`,
    replaces: 'tasks_free',
  },
  {
    name: 'tasks_by_stage',
    table: 'tasks',
    // Only a query that names a stage implies the predicate. Any other, if planned while the table was empty, would
    // take this index for tasks_due and then walk the whole backlog.
    on: `(class_key, field, ${STAGE}, record_key) where not archived and ${STAGE} is not null`,
  },
  { name: 'replies_by_record', table: 'replies', on: '(record_key)' },
  { name: 'records_archive_age', table: 'records', on: "(class_key, expires_at) where state = 'archived'" },
];
