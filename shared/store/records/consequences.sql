-- What follows from a change to a locked record, by its class's rules.

create or replace function slateplane.author_of(write slateplane.write) returns jsonb language sql immutable as $$
  select write.body::jsonb - array['value', 'add', 'unset', 'evidence', 'premises']
$$;

-- "written" are the change's writes, if it has any.
create or replace function slateplane.apply_record_rules(
  target bigint, rules slateplane.class_rules, written slateplane.write[]
) returns void language plpgsql as $$
declare
  changed text[];
begin
  if cardinality(written) > 0 then
    changed := array(select slot from unnest(written));
    if exists (select from slateplane.value_rules
               where class_key = rules.class_key and relied_slot = any(changed)) then
      changed := slateplane.unset_all_reliant(target, rules.class_key, changed, slateplane.author_of(written[1]));
    end if;
    if rules.definition->'files' ?| changed then perform slateplane.keep_named_files(target, changed); end if;
    perform slateplane.requeue_written(target, rules.class_key, changed, written[1]);
    if rules.has_waits then perform slateplane.wake_on_write(target); end if;
  end if;
  if rules.idle_seconds is not null then
    update slateplane.records set expires_at = slateplane.idle_expiry(key, clock_timestamp(), rules.idle_seconds)
    where key = target;
  end if;
end $$;

-- A class without rules has no row in class_rules, so it pays one look at that small table.
create or replace function slateplane.apply_rules(calls slateplane.call[]) returns void language plpgsql as $$
begin
  perform slateplane.apply_record_rules(call.record_key, ruled.rules, call.writes)
  from unnest(calls) call,
    lateral (select own as rules from slateplane.class_rules own where class_key = call.class limit 1) ruled;
end $$;

-- Refreshes the tasks of a record whose rules or filtered queues name one of these slots.
create or replace function slateplane.requeue_written(
  target bigint, wanted_class int, changed text[], write slateplane.write
) returns void language plpgsql as $$
declare
  rule slateplane.task_rules;
  refreshed slateplane.tasks;
begin
  for rule in
    select * from slateplane.task_rules
    where class_key = wanted_class and (
      array[priority_slot, depends_slot, group_slot, not_before_slot, deadline_slot] && changed
      or jsonb_path_query_array(conditions, '$[*].slot') ?| changed)
  loop
    if rule.depends_slot = any(changed) then perform slateplane.store_dependencies(target, rule); end if;
    refreshed := slateplane.refresh_task(target, wanted_class, rule.field);
    if rule.conditions is not null then perform slateplane.enforce_conditions(refreshed, rule, slateplane.author_of(write)); end if;
  end loop;
  perform slateplane.update_queue_entries(task, is_ready => slateplane.stage_of(task) = 'ready')
  from slateplane.tasks task
  where record_key = target and field = any(array(
    select field from slateplane.filtered_queues where class_key = wanted_class and slots && changed));
end $$;
