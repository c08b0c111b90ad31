-- Revised 2026-12-25T10:06:35.379Z (3b077263). "npm run format" writes this line.
-- Null if every fence and version that the call relies on holds. A lost lease outranks a conflict: re-reading and
-- retrying would not repair it.
create or replace function slateplane.check_premises(call jsonb, target bigint, moment timestamptz) returns text
language plpgsql as $$
declare
  premise jsonb;
  actual bigint;
  content text;
  stale text;
begin
  for i in 0 .. jsonb_array_length(call->'fences') - 1 loop
    premise := call->'fences'->i;
    perform from slateplane.tasks where record_key = target and field = premise->>'field'
      and owner = call->>'owner' and lease_until > moment and version = coalesce((premise->'version')::bigint, version);
    if not found then return json_build_object('refused', 'lease_lost', 'field', premise->'field'); end if;
  end loop;
  for i in 0 .. jsonb_array_length(call->'premises') - 1 loop
    premise := call->'premises'->i;
    select version, body into actual, content from slateplane.slots
    where record_key = target and slot = premise->>'slot';
    if coalesce(actual, 0) <> (premise->'version')::bigint then
      if content is null then
        select body into content from slateplane.events
        where record_key = target and slot = premise->>'slot' and version = actual;
      end if;
      stale := concat(stale || ',', '[', premise->'slot', ',', coalesce(actual, 0), ',',
        case when coalesce(octet_length(stale), 0) < 5000000 then coalesce(content, 'null') else 'null' end, ']');
    end if;
  end loop;
  return '{"refused":"conflict","stale":[' || stale || ']}';
end $$;

-- Gives the new versions, in the order of call.writes.
create or replace function slateplane.apply_writes(call jsonb, target bigint, moment timestamptz) returns text
language plpgsql as $$
declare
  change jsonb;
  changed_slot text;
  content text;
  next_version bigint;
  versions text;
begin
  for i in 0 .. jsonb_array_length(call->'writes') - 1 loop
    change := call->'writes'->i;
    changed_slot := change->>'slot';
    content := change->>'body';
    next_version := slateplane.add_event(target, changed_slot, content, moment);
    if starts_with(changed_slot, 'append:') then content := null; end if;
    update slateplane.slots
    set version = next_version, count = count + 1, at = moment, body = content, digest = change->>'digest'
    where record_key = target and slot = changed_slot;
    if not found then
      insert into slateplane.slots (record_key, version, at, class_key, slot, id, digest, body)
      values (target, next_version, moment, (call->'class')::int, changed_slot, call->>'id', change->>'digest', content);
    end if;
    versions := concat(versions || ',', next_version);
  end loop;
  return concat('[', versions, ']');
end $$;

-- Fields and checkpoints alike.
create or replace function slateplane.write_record(call jsonb) returns text language plpgsql as $$
declare
  target bigint := slateplane.lock_record(call);
  moment timestamptz := clock_timestamp();
  refusal text;
  missing json;
begin
  if target is null then return slateplane.not_locked(call); end if;
  refusal := slateplane.check_premises(call, target, moment);
  if refusal is not null then return refusal; end if;
  if call->'checkpoints' is not null then
    select json_agg(role) into missing from jsonb_array_elements_text(call->'checkpoints') role
    where (select true from slateplane.slots where record_key = target and slot = 'checkpoint:' || role) is null;
    if missing is not null then return json_build_object('refused', 'checkpoints', 'missing', missing); end if;
  end if;
  return slateplane.finish_change(call, target,
    '{"versions":' || slateplane.apply_writes(call, target, moment) || ',"at":' || to_json(moment) || '}');
end $$;

create or replace function slateplane.add_record(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  refusal text;
  target slateplane.records;
  moment timestamptz;
begin
  -- An edit that adds a task field waits for this lock, so no record is created without its place in that queue.
  perform pg_advisory_xact_lock_shared(334463, (call->'class')::int);
  refusal := slateplane.begin_change(call);
  if refusal is not null then return refusal; end if;
  select * into target from slateplane.records
  where class_key = (call->'class')::int and id = call->>'id' and state = 'live' and expires_at <= clock_timestamp()
  for no key update;
  if found then perform slateplane.retire_records(array[target.key]); end if;
  moment := clock_timestamp();

  insert into slateplane.records (class_key, id, archives, created_at, expires_at)
  values ((call->'class')::int, call->>'id', (call->'archives')::boolean, moment,
          moment + make_interval(secs => (call->'ttl')::float8))
  on conflict (class_key, id) where state = 'live' do nothing returning * into target;
  if not found then return '{"refused":"exists"}'; end if;
  insert into slateplane.tasks (record_key, class_key, field)
  select target.key, target.class_key, jsonb_array_elements_text(call->'tasks');
  perform slateplane.add_event(target.key, 'record', call->>'event', moment);
  perform slateplane.apply_writes(call, target.key, moment);
  return slateplane.finish_change(call, target.key, slateplane.record_json(call, target));
end $$;
