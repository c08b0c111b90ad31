-- What renamedFrom, onExisting and a new type do. The caller holds the class's lock exclusively.

-- Keeps the sweep off these records until the commit. It waits for none, since a caller that waits
-- for the class may hold one.
create or replace function slateplane.hold_for_edit(targets bigint[]) returns void language plpgsql as $$
begin
  perform from slateplane.records where key = any(targets) for no key update skip locked;
end $$;

create or replace function slateplane.mark_task_done(wanted_class int, task_field text, targets bigint[])
returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform slateplane.hold_for_edit(targets);
  insert into slateplane.tasks (record_key, class_key, field, done)
  select target, wanted_class, task_field, true from slateplane.records_without_task(targets, task_field) target
  where (select state = 'live' and (expires_at <= clock_timestamp()) is not true
         from slateplane.records where key = target);
end $$;

-- An event's body with one field renamed in its premises. All else keeps its order and spelling.
create or replace function slateplane.with_premise_renamed(body text, old_name text, new_name text) returns text
language sql immutable as $$
  select '{' || string_agg(to_json(key) || ':' || case when key <> 'premises' then value::text else (
    select jsonb_agg(case when premise->>'field' = old_name then premise || jsonb_build_object('field', new_name)
                          else premise end order by place)::text
    from jsonb_array_elements(value::jsonb) with ordinality as premises (premise, place)) end, ',' order by position) || '}'
  from json_each(body::json) with ordinality as members (key, value, position)
$$;

create or replace function slateplane.has_premise_on(body text, field_name text) returns boolean
language sql immutable as $$
  select case when strpos(body, '"premises"') > 0
              then body::jsonb->'premises' @> jsonb_build_array(jsonb_build_object('field', field_name)) end
$$;

-- Moves a slot of these records to a new name, in place of whatever a removed field left there.
create or replace function slateplane.rename_in_records(old_slot text, new_slot text, targets bigint[])
returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  old_name text := substring(old_slot from ':(.*)');
  new_name text := substring(new_slot from ':(.*)');
begin
  perform slateplane.hold_for_edit(targets);
  -- Appending nothing to a column keeps the planner to the primary key, which has the record first.
  if starts_with(old_slot, 'task:') then
    delete from slateplane.tasks where record_key = any(targets) and field || '' = new_name;
    update slateplane.tasks set field = new_name where record_key = any(targets) and field || '' = old_name;
    delete from slateplane.events where record_key = any(targets) and slot = 'call:' || new_name;
    update slateplane.events set slot = 'call:' || new_name where record_key = any(targets) and slot = 'call:' || old_name;
    delete from slateplane.events where record_key = any(targets) and slot = 'lapse:' || new_name;
    update slateplane.events set slot = 'lapse:' || new_name
    where record_key = any(targets) and slot = 'lapse:' || old_name;
    delete from slateplane.events where record_key = any(targets) and slateplane.is_step_of(slot, new_name);
    update slateplane.events set slot = overlay(slot placing new_name from length('step:') + 1 for length(old_name))
    where record_key = any(targets) and slateplane.is_step_of(slot, old_name);
    update slateplane.children set field = new_name where record_key = any(targets) and field = old_name;
    update slateplane.children set parent_field = new_name where parent_key = any(targets) and parent_field = old_name;
  else
    perform slateplane.discard_files(targets, array[new_slot]);
    delete from slateplane.slots where record_key = any(targets) and slot || '' = new_slot;
    update slateplane.slots set slot = new_slot where record_key = any(targets) and slot || '' = old_slot;
    update slateplane.files set slot = new_slot where record_key = any(targets) and slot = old_slot;
    delete from slateplane.dependencies where record_key = any(targets) and slot || '' = new_slot;
    update slateplane.dependencies set slot = new_slot where record_key = any(targets) and slot || '' = old_slot;
    update slateplane.tasks
    set wait = replace(wait::text, '"slot": ' || to_json(old_slot), '"slot": ' || to_json(new_slot))::jsonb
    where record_key = any(targets) and wait ? 'premises';
  end if;
  delete from slateplane.events where record_key = any(targets) and slot = new_slot;
  update slateplane.events set slot = new_slot where record_key = any(targets) and slot = old_slot;

  update slateplane.slots set body = slateplane.with_premise_renamed(body, old_name, new_name)
  where record_key = any(targets) and slateplane.has_premise_on(body, old_name);
  update slateplane.events set body = slateplane.with_premise_renamed(body, old_name, new_name)
  where record_key = any(targets) and slateplane.has_premise_on(body, old_name);
end $$;

-- Gives the values of a field that takes or loses the type time the digests that filters will look for.
create or replace function slateplane.retype_in_records(wanted_slot text, is_time boolean, targets bigint[])
returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform slateplane.hold_for_edit(targets);
  update slateplane.slots stored
  set digest = case when digest is not null then slateplane.retyped_digest(stored, is_time) end,
      archived_digest = case when archived_digest is not null then slateplane.retyped_digest(stored, is_time) end
  where record_key = any(targets) and slot || '' = wanted_slot and slateplane.retyped_digest(stored, is_time) is not null;
end $$;

-- The sweep removes them, and claim-next makes new ones.
create or replace function slateplane.discard_filtered_queues(wanted_class int, tasks text[], value_slots text[])
returns void language plpgsql as $$
begin
  update slateplane.filtered_queues set field = '', used_at = '-infinity'
  where class_key = wanted_class and (field = any(tasks) or slots && value_slots);
end $$;

-- Renames what belongs to the class and to no record.
create or replace function slateplane.rename_in_class(old_slot text, new_slot text, wanted_class int)
returns void language plpgsql as $$
declare
  old_task text := substring(old_slot from '^task:(.*)');
  new_task text := substring(new_slot from '^task:(.*)');
begin
  update slateplane.field_indexes set slot = new_slot where class_key = wanted_class and slot = old_slot;
  delete from slateplane.gone_marks where class_key = wanted_class and slot = new_slot;
  update slateplane.gone_marks set slot = new_slot where class_key = wanted_class and slot = old_slot;
  -- A filtered queue's hashes follow the order of the names.
  perform slateplane.discard_filtered_queues(wanted_class, array[old_task, new_task], array[old_slot, new_slot]);
  update slateplane.upstream_calls set counter_slot = new_slot where holder_class = wanted_class and counter_slot = old_slot;
  if old_task is null then return; end if;
  update slateplane.upstream_calls set field = new_task where class_key = wanted_class and field = old_task;
  update slateplane.deliveries set field = new_task where class_key = wanted_class and field = old_task;
  update slateplane.follow_ups set field = new_task where class_key = wanted_class and field = old_task;
  delete from slateplane.paused_queues where class_key = wanted_class and field = new_task;
  update slateplane.paused_queues set field = new_task where class_key = wanted_class and field = old_task;
  delete from slateplane.claim_log where class_key = wanted_class and field = new_task;
  update slateplane.claim_log set field = new_task where class_key = wanted_class and field = old_task;
  delete from slateplane.depended_tasks where class_key = wanted_class and field = new_task;
  update slateplane.depended_tasks set field = new_task where class_key = wanted_class and field = old_task;
  delete from slateplane.finished_tasks where class_key = wanted_class and field = new_task;
  update slateplane.finished_tasks set field = new_task where class_key = wanted_class and field = old_task;
end $$;
