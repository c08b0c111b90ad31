-- Calls to upstreams. One has a row from before it goes out until its cost and its event are stored, so that it holds
-- its reserve on every gateway, and is charged even if its own gateway dies.

-- A gateway says this often that a call is still under way. One that has been silent for long has died.
create or replace function slateplane.call_heartbeat() returns interval language sql immutable as $$
  select interval '10 seconds'
$$;

create or replace function slateplane.is_spent(budget slateplane.budget) returns boolean language sql immutable as $$
  select (budget.value >= budget.maximum) is true
$$;

-- Whether a counter that pays for the task's upstreams has reached its maximum, so that another attempt is no use.
create or replace function slateplane.is_out_of_budget(task slateplane.tasks, rule slateplane.task_rules)
returns boolean language plpgsql stable as $$
begin
  if rule.budget_slots is null then return false; end if;
  return exists (
    select from unnest(rule.budget_slots) slot where slateplane.is_spent(slateplane.budget_of(task.record_key, slot)));
end $$;

-- Lets calls go out, as far as their budgets allow. call.slots has the counter's slot.
create or replace function slateplane.open_upstream_calls(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  call slateplane.call;
  budget slateplane.budget;
  shortfall text;
  call_key bigint;
  outcomes slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    budget := slateplane.lock_budget(call.record_key, call.slots[1]);
    if budget.holder_key is null then
      outcomes := outcomes
        || slateplane.outcome_of(call.place, 'locked', (slateplane.holder_of(call.record_key, call.slots[1])).key);
      continue;
    end if;
    shortfall := case when budget.maximum is null then 'unlimited' when slateplane.is_spent(budget) then 'spent'
      when budget.maximum - budget.value <= (
        select sum(reserve) from slateplane.upstream_calls
        where holder_key = budget.holder_key and counter_slot = budget.slot and cost is null) then 'reserved' end;
    call_key := null;
    if shortfall is null then
      insert into slateplane.upstream_calls
        (record_key, class_key, field, holder_key, holder_class, counter_slot, reserve, event, heard_at)
      values (call.record_key, call.class, call.field, budget.holder_key, budget.class_key, budget.slot, call.reserve,
        call.event, moment)
      returning key into call_key;
    end if;
    outcomes := outcomes || slateplane.outcome_of(call.place, 'ok', reply => json_strip_nulls(
      json_build_object('shortfall', shortfall, 'key', call_key, 'holder', budget.holder_key,
        'traceparent', slateplane.traceparent_within(call)))::text);
  end loop;
  return outcomes;
end $$;

-- One look at all of a gateway's open calls. It stores what each has been seen to cost, and gives what "admit" says of
-- each of their leases.
create or replace function slateplane.watch_upstream_calls(given jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  current_rules text := slateplane.current_rules();
begin
  update slateplane.upstream_calls stored
  set seen = progress.seen, status = progress.status, heard_at = statement_timestamp()
  from jsonb_to_recordset(given->'calls') progress (key bigint, seen bigint, status int), lateral (
    select ctid as address from slateplane.upstream_calls own
    where own.key = progress.key and own.cost is null
      and ((own.seen, own.status) is distinct from (progress.seen, progress.status)
           or own.heard_at < statement_timestamp() - slateplane.call_heartbeat())
    limit 1 for update skip locked) due
  where stored.ctid = due.address;
  return slateplane.results_json(array(
    select slateplane.admit(lease, current_rules)
    from jsonb_array_elements(given->'leases') with ordinality as leases (lease, place) order by place));
end $$;

-- Whether the record is locked now, or is gone.
create or replace function slateplane.lock_if_there(target bigint, may_wait boolean) returns boolean
language plpgsql as $$
begin
  if may_wait then
    perform slateplane.share_class(class_key, skip_locked => false)
    from (select class_key from slateplane.records where key = target for no key update) locked;
    return true;
  end if;
  return (slateplane.try_lock_record(target)).key is not null
    or not exists (select from slateplane.records where key = target);
end $$;

-- Charges a call, and then adds its event. A child's call needs two records for that, and may wait for only one. So
-- this gives false if it met a lock, and goes on from there when it is called again.
create or replace function slateplane.settle_upstream_call(
  call_key bigint, final_cost bigint, final_status int, was_cut boolean, may_wait boolean
) returns boolean language plpgsql as $$
declare
  pending slateplane.upstream_calls;
  target slateplane.records;
begin
  select * into pending from slateplane.upstream_calls where key = call_key;
  if not found then return true; end if;
  if not slateplane.lock_if_there(case when pending.cost is null then pending.holder_key else pending.record_key end, may_wait) then
    return false;
  end if;
  update slateplane.upstream_calls set cost = final_cost, status = final_status, is_cut = was_cut
  where key = call_key and cost is null returning * into pending;
  if found and final_cost > 0 then
    perform slateplane.charge_counter(pending.holder_key, pending.counter_slot, final_cost,
      ((pending.event::jsonb - array['upstream', 'method', 'path']) || jsonb_build_object('action', 'write', 'add', final_cost))::text);
  end if;

  select * into pending from slateplane.upstream_calls where key = call_key;
  if not found then return true; end if;
  if not slateplane.lock_if_there(pending.record_key, may_wait => false) then return false; end if;
  delete from slateplane.upstream_calls where key = call_key;
  if not found then return true; end if;
  select * into target from slateplane.records where key = pending.record_key;
  if slateplane.is_live(target) then
    perform slateplane.add_event(pending.record_key, pending.class_key, 'call:' || pending.field,
      (pending.event::jsonb || jsonb_strip_nulls(jsonb_build_object(
        'status', pending.status, 'cost', pending.cost, 'cut_off', nullif(pending.is_cut, false))))::text,
      clock_timestamp());
  end if;
  return true;
end $$;

-- It asks for no credential: what has been spent counts after the lease, too. Only a first call may wait for a lock.
create or replace function slateplane.settle_upstream_calls(calls jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  call record;
  results text[] := '{}';
begin
  perform from slateplane.rules where only_row;
  for call in select * from jsonb_to_recordset(calls) given (key bigint, cost bigint, status int, is_cut boolean, may_wait boolean)
  loop
    results := results || case
      when slateplane.settle_upstream_call(
        call.key, call.cost, call.status, call.is_cut, cardinality(results) = 0 and call.may_wait is true)
      then '{}' else '{"refused":"locked"}' end::text;
  end loop;
  return slateplane.results_json(results);
end $$;

-- Settles a batch of the calls whose gateways have died, as cut off. True if there may be more.
create or replace function slateplane.sweep_upstream_calls() returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  pending slateplane.upstream_calls;
  settled int := 0;
begin
  for pending in
    select * from slateplane.upstream_calls where heard_at < statement_timestamp() - 4 * slateplane.call_heartbeat()
    order by key limit 100 for update skip locked
  loop
    if slateplane.settle_upstream_call(
      pending.key, greatest(pending.reserve, pending.seen), pending.status, was_cut => true, may_wait => false) then
      settled := settled + 1;
    end if;
  end loop;
  return settled > 0;
end $$;
