-- Queues and counts for a caller whose roles are limited to some records. They start from those records, so that the
-- work follows their number. A task's limits are still shared with all others.

create or replace function slateplane.tasks_on(keys bigint[], wanted_field text) returns setof slateplane.tasks
language sql stable as $$
  select task.* from unnest(keys) target, lateral (
    select * from slateplane.tasks where record_key = target and field = wanted_field limit 1) task
$$;

-- The records of call.reach, for search_records. Null if they are many, and can be found as those of any filter are.
-- That takes one selector, and where there are groups it must name them, or each other group would be searched.
create or replace function slateplane.keys_to_search(call slateplane.call, rule slateplane.task_rules) returns bigint[]
language sql stable as $$
  select slateplane.keys_within(call.class, call.reach, case when call.reach->1 is null
    and (rule.group_slot is null or call.reach->0 @> jsonb_build_array(jsonb_build_object('slot', rule.group_slot)))
    then 500 end)
$$;

-- Up to "wanted" candidates among these records: by priority, and among equals one from each group in turn. A group's
-- turn goes by its last claim or release among these records, since its row also tells of others.
create or replace function slateplane.search_records(call slateplane.call, keys bigint[], wanted int, tried bigint[])
returns bigint[] language plpgsql stable as $$
begin
  return array(
    with own as materialized (select task from slateplane.tasks_on(keys, call.field) task)
    select record_key from (
      select (task).rank, (task).record_key, (task).group_key,
        row_number() over (partition by (task).group_key order by (task).rank, (task).record_key) as place_in_group,
        row_number() over (partition by (task).group_key, (task).rank order by (task).record_key) as place_in_rank
      from own
      where case when slateplane.is_queued(task) and (task).record_key <> all(tried)
            then slateplane.matches_filters(task, call) end) ready
      left join (select (task).group_key, max((task).version) as turn from own group by 1) turns using (group_key)
    where place_in_group <= wanted and (group_key is null or place_in_group <= (
      select room from slateplane.task_groups
      where class_key = call.class and field = call.field and group_key = ready.group_key))
    order by rank, place_in_rank, turn, record_key limit wanted);
end $$;

-- The tasks of a reach's live records, as they are at a moment.
create or replace function slateplane.tasks_within(wanted_class int, wanted_field text, reach jsonb, moment timestamptz)
returns table (record_key bigint, group_key text, state text, ready_at timestamptz) language sql stable as $$
  select task.record_key, task.group_key,
    case when slateplane.changes_at(task) <= moment then slateplane.task_state(task, moment)
         else slateplane.stage_of(task) end,
    case when slateplane.changes_at(task) <= moment then (slateplane.task_at(task, slateplane.rule_of(task), moment)).ready_at
         else coalesce(task.ready_at, holder.created_at) end
  from slateplane.tasks_on(slateplane.keys_within(wanted_class, reach), wanted_field) task,
    lateral (select created_at, expires_at from slateplane.records where key = task.record_key limit 1) holder
  where not task.archived and (holder.expires_at <= moment) is not true
$$;

create or replace function slateplane.has_ready_task_within(wanted_class int, wanted_field text, reach jsonb)
returns boolean language plpgsql stable as $$
begin
  if not slateplane.has_ready_task(wanted_class, wanted_field) then return false; end if;
  if reach is null then return true; end if;
  return exists (
    select from slateplane.tasks_within(wanted_class, wanted_field, reach, clock_timestamp()) where state = 'ready');
end $$;

-- What count_tasks tells a caller with call.reach.
create or replace function slateplane.counts_within(call jsonb) returns json language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  wanted_field text := call->>'field';
  page_size int := call->'page';
  terms record := slateplane.queue_terms(wanted_class, wanted_field);
  rule slateplane.task_rules := terms.rule;
  moment timestamptz := clock_timestamp();
  room int := case when terms.is_paused then 0 else (slateplane.room_in_queue(rule, moment)).room end;
begin
  return (
    with own as materialized (
      select group_key, state, count(*) as total, min(ready_at) as oldest, min(record_key) as example
      from slateplane.tasks_within(wanted_class, wanted_field, call->'reach', moment) group by 1, 2
    ), whole_groups as materialized (
      select group_key, claimable from slateplane.counts_by_group(
        rule, array(select group_key from own where state = 'ready'), moment)
      where rule.group_limits is not null
    ), own_groups as materialized (
      select group_key collate "C", jsonb_object_agg(state, total) as counts, min(example) as example,
        least(coalesce(sum(total) filter (where state = 'ready'), 0), min(claimable), room) as claimable
      from own left join whole_groups using (group_key) group by group_key
    ), page as (
      select *, row_number() over (order by group_key) as place from own_groups
      where page_size is not null and (group_key <= call->>'after') is not true order by group_key limit page_size + 1
    )
    select json_build_object(
      'counts', (select coalesce(jsonb_object_agg(state, total), '{}')
                 from (select state, sum(total) as total from own group by state) sums),
      'paused', terms.is_paused,
      'claimable', (select least(coalesce(sum(claimable), 0), room) from own_groups),
      'oldest_ready_at', (select min(oldest) from own where state = 'ready'),
      'page', case when page_size is not null then json_build_object(
        'last', (select group_key from page where place = page_size and (select count(*) from page) > page_size),
        'groups', array(
          select json_build_object('counts', counts, 'claimable', claimable, 'group', (
            select body::json->'value' from slateplane.slots where record_key = example and slot = rule.group_slot))
          from page where place <= page_size order by place)) end));
end $$;
