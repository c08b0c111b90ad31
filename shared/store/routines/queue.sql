-- Revised 2026-12-25T10:06:35.379Z (02758778). "npm run format" writes this line.
-- Puts tasks whose lease or retry delay has ended back in the queue. Keeping them out until then means that
-- claim-next never walks past the ones being worked on. False if there were none.
create or replace function slateplane.requeue_due(wanted_class int, wanted_field text)
returns boolean language plpgsql as $$
declare
  moment timestamptz := clock_timestamp();
  due bigint[] := array(
    select record_key from slateplane.tasks
    where class_key = wanted_class and field = wanted_field and due_at <= moment and not archived
    order by due_at limit 1000);
begin
  if due = '{}' then return false; end if;
  perform from slateplane.records where key = any(due) order by key for no key update;
  -- greatest() hides the column from the planner, which would otherwise walk tasks_due and not the primary key.
  update slateplane.tasks set due_at = null
  where record_key = any(due) and field = wanted_field and greatest(due_at) <= moment;
  return true;
end $$;

-- The key of the oldest free task from "start" on that matches the filters, skipping ahead as next_id does.
create or replace function slateplane.next_free_task(call jsonb, start bigint)
returns bigint language plpgsql as $$
declare
  wanted_class int := call->'class';
  wanted_field text := call->>'field';
  candidate bigint;
  filter jsonb;
begin
  loop
    select record_key into candidate from slateplane.tasks
    where class_key = wanted_class and field = wanted_field and record_key >= start
      and attempts < (call->'max_attempts')::int and due_at is null and not done and not archived
    order by record_key limit 1;
    if not found then return null; end if;
    start := candidate;
    for i in 0 .. jsonb_array_length(call->'filters') - 1 loop
      filter := call->'filters'->i;
      select min((select record_key from slateplane.slots
                  where class_key = wanted_class and slot = filter->>'slot' and digest = wanted and record_key >= start
                  order by record_key limit 1))
      into start from jsonb_array_elements_text(filter->'digests') wanted;
      if start is null then return null; end if;
    end loop;
    if start = candidate then return candidate; end if;
  end loop;
end $$;

-- "again" asks the gateway to repeat the call. A transaction that goes no further once it has waited for a record's
-- lock cannot deadlock with another.
create or replace function slateplane.claim_from_queue(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  refusal text := slateplane.begin_change(call);
  candidate bigint := 0;
  target slateplane.records;
  expired bigint[] := '{}';
begin
  if refusal is not null then return refusal; end if;
  if slateplane.requeue_due((call->'class')::int, call->>'field') then return '{"refused":"again"}'; end if;
  loop
    candidate := slateplane.next_free_task(call, candidate + 1);
    if candidate is null then return '{"ok":null}'; end if;
    select * into target from slateplane.records where key = candidate;
    if target.state is distinct from 'live' or target.expires_at <= clock_timestamp() then
      expired := expired || candidate;
      continue when cardinality(expired) < 200;
      -- The sweep is behind. Without this, every call would walk past all of these again.
      perform slateplane.retire_records(array(
        select key from slateplane.records where key = any(expired) for no key update skip locked));
      return '{"refused":"again"}';
    end if;
    -- Workers pass each other by this lock. "skip locked" would also pass over a record that is only being written.
    continue when not pg_try_advisory_xact_lock(hashtextextended(call->>'field', candidate));
    exit when slateplane.next_free_task(call, candidate) = candidate;
  end loop;
  select * into target from slateplane.records where key = candidate for no key update;
  if target.state is distinct from 'live' or target.expires_at <= clock_timestamp()
    or slateplane.next_free_task(call, candidate) is distinct from candidate then
    return '{"refused":"again"}';
  end if;
  return slateplane.grant_lease(call, candidate, target.id);
end $$;

-- Gives one batch of a class's older records the queue entries of its task fields. False when none is left.
create or replace function slateplane.fill_queues(wanted_class int) returns boolean language plpgsql as $$
declare
  class slateplane.classes;
  batch bigint[];
begin
  select * into class from slateplane.classes where key = wanted_class and unqueued_after is not null for no key update;
  if not found then return false; end if;
  batch := array(
    select key from slateplane.records where key > class.unqueued_after and class_key = wanted_class and state = 'live'
    order by key limit 2000 for no key update);
  insert into slateplane.tasks (record_key, class_key, field)
  select key, wanted_class, field from unnest(batch) key, jsonb_array_elements_text(class.tasks) field
  on conflict do nothing;
  update slateplane.classes set unqueued_after = batch[cardinality(batch)] where key = wanted_class;
  return batch <> '{}';
end $$;
