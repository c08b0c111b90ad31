export const files = /* sql */ `
-- The bytes of a file field's value. An upload belongs to no record until its write commits, and nor does a file that has
-- been replaced. The sweep deletes those from "discard_at" on.
create table slateplane.files (
  key uuid primary key,
  record_key bigint,
  slot text collate "C",
  discard_at timestamptz,
  check ((record_key is null) = (discard_at is not null))
);
create index files_by_record on slateplane.files (record_key) where record_key is not null;
create index files_due on slateplane.files (discard_at) where discard_at is not null;

-- "start" is the offset of its first byte. Most files are compressed already, and a range is read without the rest.
create table slateplane.file_pieces (
  file_key uuid not null,
  start int not null,
  bytes bytea not null,
  primary key (file_key, start)
);
alter table slateplane.file_pieces alter column bytes set storage external;
`;
