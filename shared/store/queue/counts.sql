-- Replaces a task's counts with their sums. True if that made them fewer.
create or replace function slateplane.fold_counts(wanted_class int, wanted_field text)
returns boolean language plpgsql as $$
declare
  count_rows tid[];
begin
  if (select true from slateplane.task_counts
      where class_key = wanted_class and field = wanted_field offset 100 limit 1) is null
    or not slateplane.try_lock_name(concat('counts/', wanted_class, '/', wanted_field)) then
    return false;
  end if;
  count_rows := array(
    select ctid from slateplane.task_counts
    where class_key = wanted_class and field = wanted_field limit 20000);
  with removed as (delete from slateplane.task_counts where ctid = any(count_rows) returning stage, amount)
  insert into slateplane.task_counts (class_key, field, stage, amount)
  select wanted_class, wanted_field, stage, sum(amount) from removed group by stage;
  return true;
end $$;

-- The stored counts say what the rows say. These amounts correct that for tasks that have fallen due, and for records
-- that have expired and wait for the sweep.
create or replace function slateplane.count_corrections(wanted_class int, wanted_field text, moment timestamptz)
returns table (group_key text, state text, amount int) language sql stable as $$
  with due as materialized (
    select group_key, slateplane.stage_of(task) as stored, slateplane.task_state(task, moment) as actual
    from slateplane.tasks task
    where class_key = wanted_class and field = wanted_field and slateplane.changes_at(task) <= moment and not archived
  ), expired as materialized (
    select key, class_key, state from slateplane.records where state <> 'archived' and expires_at <= moment
  )
  select group_key, stored, -1 from due
  union all
  select group_key, actual, 1 from due
  union all
  select own.*, -1 from expired, lateral (
    select group_key, case when slateplane.changes_at(task) <= moment then slateplane.task_state(task, moment)
                           else slateplane.stage_of(task) end
    from slateplane.tasks task where record_key = expired.key and field = wanted_field limit 1) own
  where class_key = wanted_class and state = 'live'
$$;

create or replace function slateplane.counts_by_state(wanted_class int, wanted_field text, moment timestamptz)
returns jsonb language plpgsql stable as $$
begin
  return (
    select coalesce(jsonb_object_agg(stage, total), '{}') from (
      select stage, sum(amount) as total from (
        select stage, amount from slateplane.task_counts where class_key = wanted_class and field = wanted_field
        union all
        select state, amount from slateplane.count_corrections(wanted_class, wanted_field, moment)) amounts
      group by stage) sums);
end $$;

-- The same for these groups, and for any other whose counts have changed since they were folded, each with how many of
-- its tasks its own limits would let be claimed.
create or replace function slateplane.counts_by_group(rule slateplane.task_rules, wanted text[], moment timestamptz)
returns table (group_key text, counts jsonb, claimable bigint) language sql stable as $$
  with unfolded as materialized (
    select group_key, stage, amount from slateplane.group_changes where class_key = rule.class_key and field = rule.field
    union all
    select * from slateplane.count_corrections(rule.class_key, rule.field, moment) where group_key is not null
  ), summed as (
    select group_key, jsonb_object_agg(stage, total) as counts from (
      select group_key, stage, sum(amount) as total from (
        select * from unfolded
        union all
        select named.group_key, stored.key, stored.value::bigint
        from (select unnest(wanted) union select group_key from unfolded) named (group_key), jsonb_each((
          select counts from slateplane.task_groups
          where class_key = rule.class_key and field = rule.field and group_key = named.group_key)) stored) amounts
      group by 1, 2 having sum(amount) <> 0) totals
    group by 1
  )
  select group_key, counts, case when counts ? 'ready' then least((counts->'ready')::bigint,
    (slateplane.room_under(rule, group_key, coalesce((counts->'held')::bigint, 0), moment)).room) else 0 end
  from summed
$$;

-- How many tasks could be claimed now, given the counts by state.
create or replace function slateplane.claimable(wanted_class int, wanted_field text, by_state jsonb) returns bigint
language plpgsql stable as $$
declare
  terms record := slateplane.queue_terms(wanted_class, wanted_field);
  moment timestamptz := clock_timestamp();
  ready bigint := coalesce((by_state->'ready')::bigint, 0);
begin
  if terms.is_paused then return 0; end if;
  if (terms.rule).group_limits is not null then
    select coalesce(sum(claimable), 0) into ready from slateplane.counts_by_group(terms.rule, array(
      select group_key from slateplane.task_groups
      where class_key = wanted_class and field = wanted_field and counts ? 'ready'), moment);
  end if;
  return least(ready, (slateplane.room_under(terms.rule, '*', coalesce((by_state->'held')::bigint, 0), moment)).room);
end $$;

-- A page of groups after call.after, and the key of its last if there may be more. "most" caps each one's claimable.
create or replace function slateplane.groups_json(call jsonb, rule slateplane.task_rules, most bigint) returns json
language plpgsql stable as $$
declare
  after_key text := call->>'after';
  page_size int := call->'page';
  -- The empty key is the first.
  from_key text := coalesce(after_key, '');
  keys text[] := array(
    select group_key from (
      (select group_key from slateplane.task_groups
       where class_key = rule.class_key and field = rule.field and group_key >= from_key
       order by group_key limit page_size + 2)
      union
      select group_key from slateplane.group_changes
      where class_key = rule.class_key and field = rule.field and group_key >= from_key) known
    where group_key is distinct from after_key order by group_key limit page_size + 1);
begin
  return json_build_object(
    'last', case when cardinality(keys) > page_size then keys[page_size] end,
    'groups', array(
      select json_build_object('counts', counts, 'claimable', least(claimable, most),
        'recent_claims', slateplane.recent_claims(rule, group_key), 'group', (
        select body::json->'value' from slateplane.slots
        where class_key = rule.class_key and slot = rule.group_slot and digest = one.group_key limit 1))
      from slateplane.counts_by_group(rule, keys[:page_size], clock_timestamp()) one
      where group_key = any(keys[:page_size]) order by group_key collate "C"));
end $$;

create or replace function slateplane.oldest_ready_at(wanted_class int, wanted_field text, moment timestamptz)
returns timestamptz language plpgsql stable as $$
begin
  return least(
    (select coalesce(ready_at, holder.created_at) from slateplane.tasks task,
       lateral (select created_at, expires_at from slateplane.records where key = task.record_key limit 1) holder
     where class_key = wanted_class and field = wanted_field and record_key > 0
       and slateplane.is_queued(task)
       and (least(holder.expires_at, deadline) <= moment) is not true
     order by ready_at nulls first, record_key limit 1),
    (select min(actual.ready_at)
     from slateplane.tasks task, slateplane.task_at(task, slateplane.rule_of(task), moment) actual
     where task.class_key = wanted_class and task.field = wanted_field and slateplane.changes_at(task) <= moment
       and not task.archived and slateplane.stage_of(actual) = 'ready'));
end $$;

-- With call.page, also the counts of that many groups.
create or replace function slateplane.count_tasks(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  refusal text := slateplane.admit(call);
  wanted_class int := call->'class';
  wanted_field text := call->>'field';
  terms record;
begin
  if refusal is not null then return refusal; end if;
  if slateplane.is_writable() then
    perform slateplane.catch_up_queue(wanted_class, wanted_field);
    perform slateplane.fold_counts(wanted_class, wanted_field);
    perform slateplane.try_fold_groups(wanted_class, wanted_field);
  end if;
  if call ? 'reach' then return json_build_object('ok', slateplane.counts_within(call)); end if;
  terms := slateplane.queue_terms(wanted_class, wanted_field);
  -- One statement, and so one snapshot.
  return (
    select json_build_object('ok', json_build_object(
      'counts', counts, 'paused', terms.is_paused, 'claimable', claimable,
      'recent_claims', slateplane.recent_claims(terms.rule, '*'),
      'oldest_ready_at', slateplane.oldest_ready_at(wanted_class, wanted_field, moment),
      'page', case when call ? 'page' then slateplane.groups_json(call, terms.rule, claimable) end))
    from clock_timestamp() moment, slateplane.counts_by_state(wanted_class, wanted_field, moment) counts,
      slateplane.claimable(wanted_class, wanted_field, counts) claimable);
end $$;

-- For queues that nobody is asking: refreshes a slice of due tasks and folds a batch of counts in
-- each. True if it stopped for lack of time.
create or replace function slateplane.sweep_queues() returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  deadline timestamptz := slateplane.end_of_slice();
  queue record;
  refreshed_any boolean;
begin
  for queue in
    select key, jsonb_array_elements_text(tasks) as field from slateplane.classes
    -- A task that has been renamed or removed still has groups to forget.
    union select class_key, field from slateplane.group_changes order by key
  loop
    refreshed_any := slateplane.requeue_due(queue.key, queue.field);
    refreshed_any := slateplane.fold_counts(queue.key, queue.field) or refreshed_any;
    while slateplane.try_fold_groups(queue.key, queue.field) loop
      if clock_timestamp() > deadline then return true; end if;
    end loop;
    if refreshed_any and clock_timestamp() > deadline then return true; end if;
  end loop;
  return false;
end $$;
