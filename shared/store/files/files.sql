-- Files. The pieces of an upload are stored first, under no lock. An ordinary write then names them in its event.

-- The first piece begins the upload, which the sweep deletes unless a write takes it in time.
create or replace function slateplane.store_piece(upload uuid, first_byte int, content bytea) returns void
language plpgsql as $$
begin
  if first_byte = 0 then
    insert into slateplane.files (key, discard_at) values (upload, clock_timestamp() + interval '1 hour');
  end if;
  -- Under its lock, so that the sweep leaves no piece behind.
  insert into slateplane.file_pieces (file_key, start, bytes)
  select key, first_byte, content from slateplane.files where key = upload for key share;
end $$;

create or replace function slateplane.discard_upload(upload uuid) returns void language plpgsql as $$
begin
  update slateplane.files set discard_at = '-infinity' where key = upload and discard_at is not null;
end $$;

-- Up to "most" bytes from one piece. Null if the file is gone.
create or replace function slateplane.read_piece(file uuid, first_byte int, most int) returns bytea
language plpgsql stable set enable_seqscan = off as $$
begin
  return (select nullif(substring(bytes from first_byte - start + 1 for most), '') from slateplane.file_pieces
          where file_key = file and start <= first_byte order by start desc limit 1);
end $$;

-- Each upload must be whole: a failover may have lost pieces. Its lock keeps the sweep off it until the commit.
create or replace function slateplane.check_uploads(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
begin
  perform from slateplane.files where key = any(array(select upload from unnest(calls))) for no key update;
  return array(
    select slateplane.outcome_of(call.place, 'upload_lost') from unnest(calls) call
    where call.upload is not null and call.upload_bytes is distinct from (
      select sum(octet_length(bytes)) from slateplane.file_pieces where file_key = call.upload));
end $$;

-- Of these slots, or of all.
create or replace function slateplane.discard_files(targets bigint[], slots text[] default null) returns void
language plpgsql as $$
begin
  update slateplane.files set record_key = null, slot = null, discard_at = clock_timestamp()
  where record_key = any(targets) and (slots is null or slot = any(slots));
end $$;

-- A locked record keeps the files that these slots name now, and lets go of those that they named before.
create or replace function slateplane.keep_named_files(target bigint, changed text[]) returns void
language plpgsql as $$
begin
  perform slateplane.discard_files(array[target], changed);
  update slateplane.files set record_key = target, slot = named.slot, discard_at = null
  from (select slot, (body::jsonb->>'file')::uuid as file from slateplane.slots
        where record_key = target and slot = any(changed) offset 0) named
  where key = named.file;
end $$;

-- One bounded batch. True if there may be more.
create or replace function slateplane.sweep_files() returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  batch constant int := 32;
  due uuid[] := array(
    select key from slateplane.files where discard_at <= statement_timestamp()
    order by discard_at limit batch for update skip locked);
begin
  delete from slateplane.file_pieces where ctid = any(array(
    select ctid from slateplane.file_pieces where file_key = any(due) limit batch));
  delete from slateplane.files
  where key = any(due) and (select true from slateplane.file_pieces where file_key = key limit 1) is null;
  return cardinality(due) > 0;
end $$;
