-- groupBy. task_groups has a row for each group, and an index of those with ready tasks, by priority and turn. A claim
-- reads the front of that, so it never walks past a full group's backlog. Only the holder of a queue's turn writes
-- these rows. Every other change leaves a row in group_changes, by a trigger, for the next claim to fold in.

-- Folds in one batch of changes, and looks again at groups whose rate has opened. True if there may be more.
create or replace function slateplane.fold_groups(rule slateplane.task_rules) returns boolean
language plpgsql as $$
declare
  batch constant int := 1000;
  moment timestamptz := clock_timestamp();
  changes tid[];
  opened text[];
  emptied text[];
begin
  select
    array(select ctid from slateplane.group_changes where class_key = rule.class_key and field = rule.field limit batch),
    array(select group_key from slateplane.task_groups
          where class_key = rule.class_key and field = rule.field and opens_at < moment order by opens_at limit batch)
  into changes, opened;
  if cardinality(changes) + cardinality(opened) = 0 then return false; end if;

  with folded as (
    delete from slateplane.group_changes where ctid = any(changes) returning group_key, stage, amount, turn
  ), touched as (
    select group_key, array_agg(stage) as stages, array_agg(amount) as amounts,
      max(turn) filter (where stage = 'held') as claimed, min(turn) filter (where stage = 'ready') as readied
    from (select * from folded union all select unnest(opened), 'ready', 0, null) each_change group by group_key
  ), stored as (
    insert into slateplane.task_groups (class_key, field, group_key, counts, turn, room, opens_at, head_rank)
    select rule.class_key, rule.field, touched.group_key, summed.counts,
      greatest(0, old.turn, claimed, case when (old.counts ? 'ready') is not true then readied end),
      limited.room, case when summed.counts ? 'ready' then limited.opens_at end,
      (select rank from slateplane.tasks task
       where limited.room > 0 and class_key = rule.class_key and field = rule.field and group_key = touched.group_key
         and slateplane.is_queued(task)
       order by rank limit 1)
    from touched
      left join lateral (
        select counts, turn from slateplane.task_groups
        where class_key = rule.class_key and field = rule.field and group_key = touched.group_key limit 1) old on true,
      lateral (
        select coalesce(jsonb_object_agg(stage, total), '{}') as counts from (
          select stage, sum(amount) as total
          from (select * from unnest(stages, amounts)
                union all select key, value::bigint from jsonb_each(old.counts)) each_amount (stage, amount)
          group by stage having sum(amount) <> 0) totals) summed,
      slateplane.room_under(rule, touched.group_key, coalesce((summed.counts->'held')::bigint, 0), moment) limited
    on conflict (class_key, field, group_key) do update
    set counts = excluded.counts, turn = excluded.turn, room = excluded.room, opens_at = excluded.opens_at,
        head_rank = excluded.head_rank
    returning group_key, counts
  )
  select array_agg(group_key) into emptied from stored where counts = '{}';
  if emptied is not null then
    delete from slateplane.task_groups where class_key = rule.class_key and field = rule.field and group_key = any(emptied);
  end if;
  return greatest(cardinality(changes), cardinality(opened)) = batch;
end $$;

-- The same for one who only tidies up, and so does not wait for the turn. The task may have lost its groupBy.
create or replace function slateplane.try_fold_groups(wanted_class int, wanted_field text) returns boolean
language plpgsql as $$
declare
  rule slateplane.task_rules;
begin
  perform from slateplane.group_changes where class_key = wanted_class and field = wanted_field limit 1;
  if not found or not slateplane.try_share_class(wanted_class) then return false; end if;
  rule := (slateplane.queue_terms(wanted_class, wanted_field)).rule;
  rule.class_key := wanted_class;
  rule.field := wanted_field;
  return slateplane.try_lock_name(slateplane.queue_turn_name(rule)) and slateplane.fold_groups(rule);
end $$;

-- An edit may have changed the limits, so each group that has work is looked at again.
create or replace function slateplane.group_rule_added() returns trigger language plpgsql as $$
begin
  insert into slateplane.group_changes (class_key, field, group_key, stage, amount)
  select class_key, field, group_key, 'ready', 0 from slateplane.task_groups
  where class_key = new.class_key and field = new.field and counts ? 'ready';
  return null;
end $$;

create or replace trigger group_rule_added after insert on slateplane.task_rules
for each row when (new.group_slot is not null) execute function slateplane.group_rule_added();

-- A group's first ready tasks that match the call, other than those of "tried".
create or replace function slateplane.front_of_group(call slateplane.call, wanted_group text, most int, tried bigint[])
returns table (rank float8, record_key bigint) language sql stable as $$
  select rank, record_key from slateplane.tasks task
  where class_key = call.class and field = call.field and group_key = wanted_group
    and slateplane.is_queued(task)
    and record_key <> all(tried) and slateplane.matches_filters(task, call)
  order by rank, record_key limit most
$$;

-- Up to "wanted" candidates, in the order in which they are to be claimed: by priority, and among equals one from each
-- group in turn. A filter on the group's own field names the groups. Any other searches each group in turn, and with
-- priorities all of them, since a group's first task may not be one that matches. It passes over the groups in "avoided".
create or replace function slateplane.search_groups(
  call slateplane.call, rule slateplane.task_rules, wanted int, tried bigint[], avoided text[]
) returns bigint[] language plpgsql stable as $$
declare
  named jsonb := jsonb_path_query_first(
    call.filters, '$[*] ? (@.slot == $slot).digests', jsonb_build_object('slot', rule.group_slot));
  is_selective boolean := slateplane.is_selective(call) or tried <> '{}';
begin
  return array(
    select front.record_key
    from (
      (select group_key, turn, room from slateplane.task_groups
       where named is null and class_key = call.class and field = call.field and counts ? 'ready' and head_rank is not null
         and (group_key = any(avoided)) is not true
         and (not is_selective or (select true from slateplane.front_of_group(call, group_key, 1, tried)))
       order by head_rank, turn
       limit case when not is_selective or rule.priority_slot is null then wanted end)
      union all
      select one.* from (select distinct jsonb_array_elements_text(named)) given (digest), lateral (
        select group_key, turn, room from slateplane.task_groups
        where class_key = call.class and field = call.field and group_key = digest limit 1) one
      where (one.group_key = any(avoided)) is not true) in_turn,
      lateral slateplane.front_of_group(call, in_turn.group_key, least(in_turn.room, wanted), tried) front
    order by front.rank, row_number() over (partition by group_key, front.rank order by front.record_key),
      turn, front.record_key
    limit wanted);
end $$;
