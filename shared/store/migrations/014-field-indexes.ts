/** What ranges, order and search read. Only fields with `index` or `search` have rows here. */
export const fieldIndexes = /* sql */ `
-- One for each such key in a class. Another type or language makes another index.
create table slateplane.field_indexes (
  key int generated always as identity primary key,
  -- Null once the class no longer asks for it. The sweep then deletes its entries.
  class_key int,
  slot text collate "C" not null,
  kind text not null check (kind in ('sort', 'search')),
  -- The values' JSON type, or the language.
  setting text not null,
  -- Set while records from this key on, and that record's entries past this version, may be missing.
  fill_from bigint,
  filled_version bigint not null default 0,
  unique (class_key, slot, kind)
);

-- Writes to the other slots look no further.
alter table slateplane.slots add column indexed boolean not null default false;

-- A token sorts as its value does, and ends with the id. routines/sorting.sql has the format.
create table slateplane.sort_entries (
  record_key bigint not null,
  index_key int not null,
  token text collate "C" not null,
  id text collate "C" not null,
  primary key (index_key, token) include (record_key, id)
);
-- A query that adds 0 to these columns gets this index, and any other the primary key. Left the choice,
-- the planner may walk all of a field's entries for one record's. The same holds for postings.
create index sort_entries_by_record on slateplane.sort_entries ((record_key + 0), (index_key + 0));

-- Where a word occurs. The version is that of an append field's entry, and 0 for a value.
create table slateplane.postings (
  record_key bigint not null,
  version bigint not null,
  index_key int not null,
  word text collate "C" not null,
  positions int[] not null,
  primary key (index_key, word, record_key, version)
);
create index postings_by_record on slateplane.postings ((record_key + 0), (index_key + 0), version);

-- Records that went with more postings than one statement should delete.
create table slateplane.records_to_unindex (record_key bigint primary key);
`;

export const listIndexes = [
  // No other query implies "key > 0", so the planner cannot mistake the index for records_live.
  { name: 'records_by_age', table: 'records', on: `(class_key, key) where state = 'live' and key > 0` },
];
