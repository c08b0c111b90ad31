-- About a megabyte of a cursor's lines, however long each is. Null at its end.
create or replace function slateplane.fetch_lines(source refcursor) returns text language plpgsql as $$
declare
  line text;
  lines text[] := '{}';
  bytes int := 0;
begin
  while bytes < 1000000 loop
    fetch source into line;
    exit when not found;
    lines := lines || line;
    bytes := bytes + octet_length(line);
  end loop;
  return nullif(array_to_string(lines, E'\n'), '') || E'\n';
end $$;

-- Whether a record, live or archived, has each of these values: [{slot, digest}].
create or replace function slateplane.has_values(target bigint, wanted jsonb) returns boolean language plpgsql stable as $$
begin
  return not exists (
    select from jsonb_to_recordset(wanted) as one (slot text, digest text)
    where one.digest is distinct from (
      select coalesce(own.digest, own.archived_digest) from slateplane.slots own
      where own.record_key = target and own.slot = one.slot));
end $$;

-- Sets this many keys of records aside, and gives the key before the first.
create or replace function slateplane.reserve_record_keys(amount bigint) returns bigint language plpgsql as $$
declare
  keys text := pg_get_serial_sequence('slateplane.records', 'key');
begin
  -- Nobody draws a key meanwhile.
  lock table slateplane.records in exclusive mode;
  return setval(keys, nextval(keys) + amount) - amount;
end $$;

-- The versions that an import has brought are from another database's history. That one may have gone on since, so this
-- database skips as it does after a restore.
create or replace function slateplane.adopt_versions(class_keys int[], last_version bigint) returns void
language plpgsql as $$
begin
  lock table slateplane.records in exclusive mode;
  perform setval('slateplane.versions', greatest(nextval('slateplane.versions'), last_version));
  delete from slateplane.skipped_versions skipped
  where exists (select from unnest(class_keys) imported where (
    select true from slateplane.events
    where class_key = imported and version > skipped.above and version < skipped.below limit 1));
  perform slateplane.skip_versions();
end $$;
