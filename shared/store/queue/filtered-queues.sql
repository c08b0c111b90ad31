-- claim-next finds a match by stepping through the queue and the index of values by turns. That is
-- slow when many ready tasks fail its filter while many other records pass it. The first call to
-- meet this sets up a filtered queue, which holds the ready tasks by the values of the filter's
-- fields. It then serves every call with the same fields and max_attempts, whatever the values.

-- A record's values in these slots, hashed. Null if one is unset.
create or replace function slateplane.values_hash(target bigint, wanted_slots text[]) returns bigint
language plpgsql stable as $$
declare
  wanted text;
  hash bigint := 0;
begin
  foreach wanted in array wanted_slots loop
    select hashtextextended(digest, hash) into hash from slateplane.slots
    where record_key = target and slot = wanted;
  end loop;
  return hash;
end $$;

-- That hash for each combination of values that the filters allow. Null if there are too many.
create or replace function slateplane.filter_hashes(filters jsonb) returns bigint[]
language plpgsql immutable as $$
declare
  digests jsonb;
  hashes bigint[] := '{0}';
begin
  for digests in
    select filter->'digests' from jsonb_array_elements(filters) filter
    order by filter->>'slot' collate "C"
  loop
    if cardinality(hashes) * jsonb_array_length(digests) > 1024 then return null; end if;
    hashes := array(
      select hashtextextended(digest, hash) from unnest(hashes) hash, jsonb_array_elements_text(digests) digest);
  end loop;
  return hashes;
end $$;

create or replace function slateplane.filter_slots(filters jsonb) returns text[]
language plpgsql immutable as $$
begin
  return array(
    select filter->>'slot' from jsonb_array_elements(filters) filter order by filter->>'slot' collate "C");
end $$;

create or replace function slateplane.update_queue_entries(task slateplane.tasks, is_ready boolean)
returns void language plpgsql as $$
declare
  queue slateplane.filtered_queues;
  hash bigint;
begin
  for queue in
    select * from slateplane.filtered_queues where class_key = task.class_key and field = task.field
  loop
    hash := case when is_ready and task.attempts - task.attempts_at_reopen < queue.max_attempts
                 then slateplane.values_hash(task.record_key, queue.slots) end;
    if hash is null then
      delete from slateplane.queue_entries where record_key = task.record_key and queue_key = queue.key;
    else
      insert into slateplane.queue_entries (record_key, queue_key, values_hash, rank)
      values (task.record_key, queue.key, hash, task.rank)
      on conflict (record_key, queue_key) do update
      set values_hash = excluded.values_hash, rank = excluded.rank;
    end if;
  end loop;
end $$;

-- The filtered queue for a call of claim-next, if there is one.
create or replace function slateplane.filtered_queue_for(call slateplane.call) returns slateplane.filtered_queues
language plpgsql as $$
declare
  queue slateplane.filtered_queues;
begin
  select * into queue from slateplane.filtered_queues
  where class_key = call.class and field = call.field
    and max_attempts = call.max_attempts and slots = slateplane.filter_slots(call.filters);
  if queue.used_at < now() - interval '1 hour' then
    update slateplane.filtered_queues set used_at = now()
    where key = (select key from slateplane.filtered_queues where key = queue.key for update skip locked);
  end if;
  return queue;
end $$;

-- Takes one step towards the filtered queue for a call. False if the call cannot have one.
create or replace function slateplane.build_filtered_queue(call slateplane.call) returns boolean
language plpgsql set lock_timeout = '100ms' as $$
declare
  wanted_class int := call.class;
  queue slateplane.filtered_queues;
begin
  if slateplane.filter_hashes(call.filters) is null then return false; end if;
  if not slateplane.try_lock_name('queues/' || wanted_class) then return true; end if;
  queue := slateplane.filtered_queue_for(call);
  if queue.key is not null then
    perform slateplane.fill_filtered_queue(queue.key);
    return true;
  end if;
  if (select count(*) from slateplane.filtered_queues where class_key = wanted_class) >= 16 then
    return false;
  end if;
  -- Changes under way would not see the queue, and filling it would not see them.
  perform slateplane.lock_class(wanted_class);
  insert into slateplane.filtered_queues (class_key, field, slots, max_attempts)
  values (wanted_class, call.field, slateplane.filter_slots(call.filters), call.max_attempts);
  -- Without this row, writes do not look for filtered queues.
  insert into slateplane.class_rules (class_key) values (wanted_class) on conflict do nothing;
  return true;
exception when lock_not_available then
  return true;
end $$;

-- Enters one batch of the tasks that were ready before the queue was. It locks no record, so it may
-- enter one that has just been claimed: claim-next removes such an entry when it meets it.
create or replace function slateplane.fill_filtered_queue(wanted_queue int) returns void
language plpgsql as $$
declare
  queue slateplane.filtered_queues;
begin
  select * into queue from slateplane.filtered_queues where key = wanted_queue for update;
  if queue.filled_to is null then return; end if;
  with batch as materialized (
    select record_key, rank, attempts - attempts_at_reopen as recent_attempts,
      slateplane.values_hash(record_key, queue.slots) as hash
    from slateplane.tasks task
    where class_key = queue.class_key and field = queue.field and not archived
      and slateplane.stage_of(task) = 'ready' and record_key > queue.filled_to
    order by record_key limit 2000
  ), entered as (
    insert into slateplane.queue_entries (record_key, queue_key, values_hash, rank)
    select record_key, queue.key, hash, rank from batch
    where hash is not null and recent_attempts < queue.max_attempts
    on conflict do nothing
  )
  update slateplane.filtered_queues set filled_to = (select max(record_key) from batch)
  where key = queue.key;
end $$;

-- Removes one batch of a queue that no call has used for a week. False if there is none.
create or replace function slateplane.sweep_filtered_queues() returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  unused int;
begin
  select key into unused from slateplane.filtered_queues where used_at < now() - interval '7 days'
  order by key limit 1 for update skip locked;
  if not found then return false; end if;
  update slateplane.filtered_queues set filled_to = 0 where key = unused;
  delete from slateplane.queue_entries where ctid = any(array(
    select ctid from slateplane.queue_entries where queue_key = unused limit 2000 for update skip locked));
  if not found then delete from slateplane.filtered_queues where key = unused; end if;
  return true;
end $$;
