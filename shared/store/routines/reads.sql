-- Revised 2026-12-25T10:06:35.379Z (21ca14a5). "npm run format" writes this line.
-- Reading one record. Reads are stable, so all statements of one see the same snapshot.

-- The live record of an id or, for an archived read, the newest one that is archived or is due to be.
create or replace function slateplane.find_record(call jsonb, wanted text) returns slateplane.records language plpgsql stable as $$
declare
  target slateplane.records;
begin
  select * into target from slateplane.records
  where class_key = (call->'class')::int and id = wanted and state = 'live';
  if (call->'archived')::boolean is not true then
    if target.expires_at <= clock_timestamp() then return null; end if;
  elsif (target.expires_at <= clock_timestamp() and (target.archives or (call->'archives')::boolean)) is not true then
    select * into target from slateplane.records
    where class_key = (call->'class')::int and id = wanted and state = 'archived' order by key desc limit 1;
  end if;
  return target;
end $$;

create or replace function slateplane.last_entries(target bigint, append_slot text)
returns text language plpgsql stable as $$
begin
  return (
    select '[' || string_agg(concat('[', version, ',', to_json(at), ',', body, ']'), ',' order by version) || ']'
    from (
      select version, at, body, sum(octet_length(body)) over (order by version desc rows unbounded preceding) as bytes
      from slateplane.events where record_key = target and slot = append_slot order by version desc limit 50
    ) newest
    where bytes <= 5000000);
end $$;

-- Every slot's version, since premises may name it, and the content of those in call.slots.
create or replace function slateplane.record_json(call jsonb, target slateplane.records)
returns text language plpgsql stable as $$
declare
  wanted jsonb := call->'slots';
  slot_list text;
  task_list text;
begin
  select string_agg(concat('[', to_json(slot), ',', version, ',', to_json(at), ',', count, ',',
    case when wanted ? slot then coalesce(body, slateplane.last_entries(record_key, slot), '[]') else 'null' end,
    ']'), ',')
  into slot_list from slateplane.slots where record_key = target.key;
  if (call->'with_tasks')::boolean then
    select string_agg(json_build_array(field, version, owner, lease_until, lease_until > clock_timestamp(), done,
      attempts)::text, ',')
    into task_list from slateplane.tasks where record_key = target.key;
  end if;
  return concat('{"id":', to_json(target.id), ',"created_at":', to_json(target.created_at),
    ',"expires_at":', coalesce(to_json(target.expires_at)::text, 'null'),
    ',"slots":[', slot_list, '],"tasks":[', task_list, ']}');
end $$;

create or replace function slateplane.get_record(call jsonb) returns text language plpgsql stable as $$
declare
  target slateplane.records := slateplane.find_record(call, call->>'id');
begin
  if target.key is null then return '{"refused":"missing"}'; end if;
  return '{"ok":' || slateplane.record_json(call, target) || '}';
end $$;

-- Reads that reach a gateway together share a statement. Each gets its own outcome, in a JSON array
-- that ends early once it is large.
create or replace function slateplane.read_batch(calls jsonb) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  current_rules text := (select version from slateplane.rules where only_row);
  call jsonb;
  outcomes text;
begin
  for i in 0 .. jsonb_array_length(calls) - 1 loop
    call := calls->i;
    outcomes := concat(outcomes || ',', coalesce(slateplane.admit(call, current_rules), slateplane.get_record(call)));
    exit when octet_length(outcomes) > 200000;
  end loop;
  return '[' || outcomes || ']';
end $$;

-- A change that began just before the expiry may not have committed yet. This waits for it, so that
-- the archive is whole from its first read.
create or replace function slateplane.await_last_change(call jsonb) returns void
language plpgsql as $$
begin
  perform from slateplane.records
  where class_key = (call->'class')::int and id = call->>'id' and state = 'live' for share;
end $$;

create or replace function slateplane.read_archived_record(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform slateplane.await_last_change(call);
  return coalesce(slateplane.admit(call), slateplane.get_record(call));
end $$;
