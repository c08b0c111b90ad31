-- Reading one record. Reads are stable, so all statements of one see the same snapshot.

-- The live record of an id or, for an archived read, the newest one that is archived or is due to be. Only one
-- on which a role of the caller's holds counts.
create or replace function slateplane.find_record(call jsonb, wanted text) returns slateplane.records language plpgsql stable as $$
declare
  target slateplane.records;
begin
  select * into target from slateplane.records
  where class_key = (call->'class')::int and id = wanted and state = 'live' and slateplane.sees(key, call->'grants');
  if (call->'archived')::boolean is not true then
    if target.expires_at <= clock_timestamp() then return null; end if;
  elsif (call->'skip_live')::boolean
    or (target.expires_at <= clock_timestamp() and (target.archives or (call->'archives')::boolean)) is not true then
    select * into target from slateplane.records
    where class_key = (call->'class')::int and id = wanted and state = 'archived' and slateplane.sees(key, call->'grants')
    order by key desc limit 1;
  end if;
  return target;
end $$;

-- Null if a read may go on with the record that find_record gave it, or else its refusal.
create or replace function slateplane.refuse_read(call jsonb, target bigint) returns text language sql stable as $$
  select case when target is null then '{"refused":"missing"}'
              when call ? 'grants' then slateplane.refuse_other_roles(target, call->'grants', call->'assumed_roles') end
$$;

-- The newest 50 entries, or as many as fit in "room" bytes. If they must all fit, null otherwise.
create or replace function slateplane.last_entries(
  target bigint, append_slot text, room bigint, all_or_none boolean
) returns text language plpgsql stable as $$
begin
  return (
    select concat('[', string_agg(concat('[', version, ',', to_json(at), ',', body, ']'), ',' order by version)
                       filter (where bytes <= room), ']')
    from (
      select version, at, body,
        sum(octet_length(body) + 50) over (order by version desc rows unbounded preceding) as bytes
      from slateplane.events where record_key = target and slot = append_slot order by version desc limit 50
    ) newest
    having not all_or_none or coalesce(max(bytes), 0) <= room);
end $$;

create or replace function slateplane.slot_json(
  slot text, version bigint, at timestamptz, count bigint, content text
) returns text language sql stable as $$
  select concat('[', to_json(slot), ',', version, ',', to_json(at), ',', count, ',', coalesce(content, 'null'), ']')
$$;

-- The slots of a record that may not fit a reply. Values come first, from the smallest, then
-- checkpoints, and the append fields share what is left. Only lengths are read of the rest.
create or replace function slateplane.fitted_slots_json(target bigint, wanted jsonb) returns text
language plpgsql stable as $$
declare
  -- Over a reply's limit by one largest value, so the gateway decides on every close case.
  room bigint := 5600000;
  lists_left int := (select count(*) from slateplane.slots where record_key = target and wanted ? slot and body is null);
  stored slateplane.slots;
  content text;
  parts text[] := '{}';
begin
  for stored in
    select * from slateplane.slots where record_key = target
    order by body is null, starts_with(slot, 'checkpoint:'), octet_length(body), count
  loop
    if not wanted ? stored.slot then
      content := null;
    elsif stored.body is null then
      content := slateplane.last_entries(target, stored.slot, (room - 600000) / lists_left, false);
      if content = '[]' then
        content := slateplane.last_entries(target, stored.slot, least(room, 50 + (
          select octet_length(body) from slateplane.events
          where record_key = target and slot = stored.slot and version = stored.version)), false);
      end if;
      lists_left := lists_left - 1;
    elsif octet_length(stored.body) <= room then
      content := stored.body;
    elsif starts_with(stored.slot, 'checkpoint:') then
      content := concat('{', substring(left(stored.body, 4000) from $r$"by":"(?:[^"\\]|\\.)*"$r$), '}');
    else
      content := null;
    end if;
    room := room - coalesce(octet_length(content), 0);
    parts := parts || slateplane.slot_json(stored.slot, stored.version, stored.at, stored.count, content);
  end loop;
  return array_to_string(parts, ',');
end $$;

-- Every slot's version, since premises may name it, and the content of those in call.slots.
create or replace function slateplane.record_json(call jsonb, target slateplane.records)
returns text language plpgsql stable as $$
declare
  wanted jsonb := call->'slots';
  share bigint := 5000000 / greatest(jsonb_array_length(wanted), 1);
  fits boolean;
  slot_list text;
  task_list text;
  parent text;
begin
  -- As a rule each slot fits in an equal share of the reply, and one statement is enough.
  select string_agg(slateplane.slot_json(slot, version, at, count, content), ','), bool_and(content is not null),
    (select slateplane.parent_json(record_key, call->'grants_by_class') from slateplane.children
     where record_key = target.key)
  into slot_list, fits, parent
  from (
    select slot, version, at, count,
      case when not wanted ? slot then 'null'
           when body is null then slateplane.last_entries(record_key, slot, share, true)
           when octet_length(body) <= share then body end as content
    from slateplane.slots where record_key = target.key offset 0) each_slot;
  if not fits then slot_list := slateplane.fitted_slots_json(target.key, wanted); end if;
  if (call->'with_tasks')::boolean then
    task_list := slateplane.tasks_json(target);
    if call ? 'grants' then task_list := slateplane.mask_tasks(task_list, target.class_key, call->'grants'); end if;
  end if;
  return concat('{"id":', to_json(target.id), ',"created_at":', to_json(target.created_at),
    ',"expires_at":', coalesce(to_json(nullif(target.expires_at, 'infinity'))::text, 'null'),
    case when call ? 'grants' then ',"roles":' || slateplane.roles_on(target.key, call->'grants')::text end,
    ',"slots":[', slot_list, '],"tasks":[', task_list, ']', ',"parent":' || parent,
    slateplane.counters_json(target.key, call->'counters'), '}');
end $$;

-- The same by its key. Null if the call asks for no content.
create or replace function slateplane.record_json(content jsonb, target bigint) returns text
language plpgsql stable strict as $$
begin
  return (select slateplane.record_json(content, own) from slateplane.records own where key = target);
end $$;

create or replace function slateplane.get_record(call jsonb) returns text language plpgsql stable as $$
declare
  target slateplane.records := slateplane.find_record(call, call->>'id');
begin
  return coalesce(slateplane.refuse_read(call, target.key), '{"ok":' || slateplane.record_json(call->'content', target) || '}');
end $$;

-- Reads that reach a gateway together share a statement. Each gets its own outcome, in a JSON array
-- that ends early once it is large.
create or replace function slateplane.read_records(calls jsonb) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  current_rules text := slateplane.current_rules();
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
-- the archive is whole from its first read. It gives the call to go on with, which knows whether the
-- live record had expired: one that had not is neither waited for nor read.
create or replace function slateplane.await_expired_record(call jsonb) returns jsonb
language plpgsql as $$
declare
  expired bigint := (
    select key from slateplane.records
    where class_key = (call->'class')::int and id = call->>'id' and state = 'live' and expires_at <= clock_timestamp());
begin
  if slateplane.is_writable() then perform from slateplane.records where key = expired for share; end if;
  return call || jsonb_build_object('skip_live', expired is null);
end $$;

create or replace function slateplane.read_archived_record(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  call := slateplane.await_expired_record(call);
  return coalesce(slateplane.admit(call), slateplane.get_record(call));
end $$;

create or replace function slateplane.traceparent_of(target bigint) returns text language plpgsql stable as $$
begin
  return (select traceparent from slateplane.records where key = target);
end $$;

-- The parent for what a call does for its record. That stays in the record's trace, under the call if that is in it too.
create or replace function slateplane.traceparent_within(call slateplane.call) returns text language plpgsql stable as $$
declare
  stored text := slateplane.traceparent_of(call.record_key);
begin
  return case when left(call.traceparent, 35) = left(stored, 35) then call.traceparent
              else coalesce(stored, call.traceparent) end;
end $$;
