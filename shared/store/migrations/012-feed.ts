/** What lets a class's events be read in one order, with none missed. See routines/feed.sql. */
export const feed = /* sql */ `
-- Waits for every change under way, so that all later events name their class.
lock table slateplane.records in exclusive mode;

-- "xact" is the transaction that added the event. Events with record_key 0 say that a record is gone.
alter table slateplane.events add column class_key int, add column xact xid8;

create table slateplane.feed (
  only_row boolean primary key default true check (only_row),
  -- New after a restore, which ends every cursor.
  epoch text not null default gen_random_uuid(),
  -- Events below this version are older than the feed.
  first_version bigint not null
);
insert into slateplane.feed (first_version) select last_value + is_called::int from slateplane.versions;

-- Has a row while events after this one, in the order of their primary key, lack their class.
create table slateplane.feed_backfill (
  record_key bigint not null,
  slot text collate "C" not null,
  version bigint not null
);

-- A short history is filled in here, and a long one by the sweep.
insert into slateplane.feed_backfill
select 0, '', 0 where exists (select from slateplane.events offset 10000);
update slateplane.events set class_key = records.class_key from slateplane.records
where records.key = record_key and not exists (select from slateplane.feed_backfill);
`;

export const feedIndexes = [
  { name: 'events_by_class', table: 'events', on: '(class_key, version)' },
  { name: 'events_by_transaction', table: 'events', on: '(class_key, xact)' },
  {
    name: 'records_expiring',
    table: 'records',
    // No other query implies this predicate, so the planner cannot mistake the index for records_live.
    on: `(class_key, expires_at) where state = 'live' and expires_at < 'infinity'`,
  },
];
