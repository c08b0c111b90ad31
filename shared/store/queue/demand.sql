-- What the controller asks about the queues that tenants wake on. None of it writes or locks.

create or replace function slateplane.has_ready_task(wanted_class int, wanted_field text)
returns boolean language plpgsql stable as $$
declare
  moment timestamptz := clock_timestamp();
begin
  return exists (
    select from slateplane.tasks task,
      lateral (select expires_at from slateplane.records where key = task.record_key limit 1) holder
    where class_key = wanted_class and field = wanted_field
      and slateplane.is_queued(task)
      and (least(holder.expires_at, deadline) <= moment) is not true
  ) or exists (
    -- With every worker asleep, nobody refreshes a lease that has lapsed or a delay that has ended.
    select from slateplane.tasks task,
      lateral (select expires_at from slateplane.records where key = task.record_key limit 1) holder
    where class_key = wanted_class and field = wanted_field and slateplane.changes_at(task) <= moment and not archived
      and (holder.expires_at <= moment) is not true and slateplane.task_state(task, moment) = 'ready');
end $$;

-- Whether a worker would get a task now. Without limits, that needs no counting.
create or replace function slateplane.has_claimable_task(wanted_class int, wanted_field text, reach jsonb)
returns boolean language plpgsql stable as $$
declare
  terms record := slateplane.queue_terms(wanted_class, wanted_field);
begin
  if terms.is_paused or not slateplane.has_ready_task_within(wanted_class, wanted_field, reach) then return false; end if;
  if coalesce((terms.rule).limits, (terms.rule).group_limits) is null then return true; end if;
  if reach is not null then
    return (slateplane.counts_within(
      jsonb_build_object('class', wanted_class, 'field', wanted_field, 'reach', reach))->>'claimable')::bigint > 0;
  end if;
  return slateplane.claimable(
    wanted_class, wanted_field, slateplane.counts_by_state(wanted_class, wanted_field, clock_timestamp())) > 0;
end $$;

-- That for each of a list of {class, field, reach}.
create or replace function slateplane.have_claimable_tasks(queues jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select coalesce(
      json_agg(slateplane.has_claimable_task((queue->'class')::int, queue->>'field', queue->'reach') order by position),
      '[]')
    from jsonb_array_elements(queues) with ordinality asked (queue, position));
end $$;

-- How many seconds ago a task of this queue was last claimable, or held by an identity with
-- call.prefix. Null if that is longer ago than call.seconds. A task can be made, claimed and
-- finished between two looks at the queue, so this goes by the class's newest events.
create or replace function slateplane.seconds_since_work(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  wanted_class int := call->'class';
  wanted_field text := call->>'field';
  moment timestamptz := clock_timestamp();
  earliest timestamptz := moment - make_interval(secs => (call->'seconds')::float8);
  last_at timestamptz;
begin
  if slateplane.has_claimable_task(wanted_class, wanted_field, call->'reach') then return '0'; end if;
  select max(least(lease_until, moment)) into last_at from slateplane.tasks task
  where class_key = wanted_class and field = wanted_field and slateplane.stage_of(task) = 'held' and not archived
    and starts_with(owner, call->>'prefix');
  last_at := greatest(last_at, (
    select at from (select record_key, version, at, slot, body from slateplane.events
                    where class_key = wanted_class order by version desc limit 100000) newest
    where case when at < earliest then true
               when slot = 'task:' || wanted_field then
                 (body::json->>'action' = 'claim' and slateplane.is_within(record_key, call->'reach'))
                   or starts_with(body::json->>'by', call->>'prefix')
               when slot = 'lapse:' || wanted_field then
                 starts_with(body::json->>'owner', call->>'prefix') end
    order by version desc limit 1));
  return case when last_at >= earliest then greatest(0, extract(epoch from moment - last_at))::text end;
end $$;
