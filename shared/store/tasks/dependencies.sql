-- The ids in a record's dependsOn field. A value from before the class had that key may hold
-- other things, which count for nothing.
create or replace function slateplane.dependency_ids(target bigint, depends_slot text) returns text[]
language plpgsql stable as $$
begin
  return array(
    select item #>> '{}'
    from slateplane.slots, jsonb_path_query(body::jsonb, 'strict $.value[*]', silent => true) item
    where record_key = target and slot = depends_slot and jsonb_typeof(item) = 'string'
      and octet_length(item #>> '{}') <= 256);
end $$;

-- Whether a task is done on the live record of an id, or was done when that record went.
create or replace function slateplane.is_finished(wanted_class int, wanted_id text, task_field text)
returns boolean language plpgsql stable as $$
begin
  return coalesce(
    (select done from slateplane.tasks
     where field = task_field and record_key = (
       select key from slateplane.records
       where class_key = wanted_class and id = wanted_id and state = 'live')),
    exists (select from slateplane.finished_tasks
            where class_key = wanted_class and id = wanted_id and field = task_field));
end $$;

-- The nearest tasks before this one on its record that are not done. It looks through those that are, since an
-- earlier one may have been reopened.
create or replace function slateplane.undone_before(task slateplane.tasks, rule slateplane.task_rules)
returns text[] language plpgsql stable as $$
declare
  earlier text[] := rule.after;
  undone text[] := '{}';
  position int := 1;
begin
  while position <= cardinality(earlier) loop
    if (select done from slateplane.tasks where record_key = task.record_key and field = earlier[position]) then
      earlier := earlier || array(
        select name from slateplane.task_rules, unnest(after) name
        where class_key = task.class_key and field = earlier[position] and name <> all(earlier));
    else
      undone := undone || earlier[position];
    end if;
    position := position + 1;
  end loop;
  return undone;
end $$;

create or replace function slateplane.is_blocked(task slateplane.tasks, rule slateplane.task_rules)
returns boolean language plpgsql stable as $$
begin
  if cardinality(rule.after) > 0 and slateplane.undone_before(task, rule) <> '{}' then return true; end if;
  if rule.conditions is not null and slateplane.unmet_conditions(task.record_key, rule) <> '{}' then return true; end if;
  if rule.depends_slot is null then return false; end if;
  return slateplane.has_unfinished(task, slateplane.dependency_ids(task.record_key, rule.depends_slot));
end $$;

-- The order is scrambled, so that those which finish first are not all looked up again each time.
create or replace function slateplane.has_unfinished(task slateplane.tasks, ids text[]) returns boolean
language plpgsql stable as $$
declare
  dependency text;
begin
  if cardinality(ids) > 8 then ids := array(select id from unnest(ids) id order by hashtext(id)); end if;
  foreach dependency in array ids loop
    if not slateplane.is_finished(task.class_key, dependency, task.field) then return true; end if;
  end loop;
  return false;
end $$;

-- Those of these locked records to which a finished dependency makes no difference: they wait for another one too, whose
-- own end will bring them up to date. Where records expire when idle, they must be kept alive already.
create or replace function slateplane.still_waiting(targets bigint[], wanted_class int, task_field text) returns bigint[]
language plpgsql stable as $$
declare
  wanted_slot text := (select depends_slot from slateplane.task_rules where class_key = wanted_class and field = task_field);
  may_idle boolean := slateplane.idle_seconds_of(wanted_class) is not null;
begin
  return array(
    select target from unnest(targets) target, lateral (
      select own as task from slateplane.tasks own
      where record_key = target and field = task_field and stopped || '' = 'blocked' and is_stranded is null limit 1) blocked,
      slateplane.dependency_ids(target, wanted_slot) ids
    where cardinality(ids) > 1
      and (not may_idle or (select expires_at = 'infinity' from slateplane.records where key = target))
      and slateplane.has_unfinished(blocked.task, ids));
end $$;

-- A task that will not be done unless somebody reopens it, or one that it waits for.
create or replace function slateplane.is_dead_end(task slateplane.tasks) returns boolean language sql immutable as $$
  select coalesce(task.stopped, '') in ('failed', 'cancelled') or task.is_stranded is not null
$$;

-- True if a blocked task waits for a dead end, and otherwise null. Only children and tasks with dependsOn keep that in
-- their rows, so it looks through the others of its own record.
create or replace function slateplane.is_stranded(task slateplane.tasks, rule slateplane.task_rules)
returns boolean language plpgsql stable as $$
begin
  return coalesce(
    (select true from slateplane.tasks earlier
     where record_key = task.record_key and field || '' = any(slateplane.undone_before(task, rule))
       and (slateplane.is_dead_end(earlier)
            or (stopped || '' = 'blocked' and slateplane.is_stranded(earlier, slateplane.rule_of(earlier)))) limit 1),
    (select true from unnest(slateplane.dependency_ids(task.record_key, rule.depends_slot)) dependency
     where (select slateplane.is_dead_end(own) from slateplane.tasks own
            where field = task.field and record_key = (
              select key from slateplane.records where class_key = task.class_key and id = dependency and state = 'live'))
     limit 1));
end $$;

-- The tasks that come after one, at any remove.
create or replace function slateplane.later_tasks(wanted_class int, task_field text) returns setof text
language sql stable as $$
  with recursive reached (field) as (
    select task_field collate "C"
    union
    select rule.field from reached, slateplane.task_rules rule
    where rule.class_key = wanted_class and reached.field = any(rule.after))
  select field from reached where field <> task_field
$$;

-- The state of a dependency. Whether it is itself blocked is taken from its row, so that the work
-- does not grow with its own dependencies.
create or replace function slateplane.dependency_state(wanted_id text, rule slateplane.task_rules)
returns text language plpgsql stable as $$
declare
  task slateplane.tasks;
begin
  select * into task from slateplane.tasks
  where field = rule.field and record_key = (
    select key from slateplane.records
    where class_key = rule.class_key and id = wanted_id and state = 'live'
      and (expires_at <= clock_timestamp()) is not true);
  if not found then return 'missing'; end if;
  task := slateplane.task_after_time(task, rule, clock_timestamp());
  return slateplane.stage_of(task);
end $$;

-- What blocks a task: tasks of its own record, its fields, and then the ids of other records.
create or replace function slateplane.blockers(blocked slateplane.tasks, rule slateplane.task_rules)
returns table (task text, field text, id text, state text) language sql stable as $$
  select name, null, null, coalesce((
    select slateplane.task_state(earlier) from slateplane.tasks earlier
    where record_key = blocked.record_key and field = name), 'ready')
  from unnest(slateplane.undone_before(blocked, rule)) name
  union all
  select null, substr(slot, length('value:') + 1), null, null
  from unnest(slateplane.unmet_conditions(blocked.record_key, rule)) slot
  union all (
    select null, null, id, slateplane.dependency_state(id, rule)
    from unnest(slateplane.dependency_ids(blocked.record_key, rule.depends_slot))
      with ordinality as given (id, position)
    where not slateplane.is_finished(blocked.class_key, id, blocked.field)
    group by id order by min(position))
$$;

create or replace function slateplane.waiting_for(task slateplane.tasks, rule slateplane.task_rules)
returns json language plpgsql stable as $$
begin
  return json_strip_nulls(to_json(array(select blocker from slateplane.blockers(task, rule) blocker)));
end $$;

-- Whether a blocked task waits for other records, and for nothing that is missing, failed or cancelled.
create or replace function slateplane.awaits_open_work(task slateplane.tasks, rule slateplane.task_rules)
returns boolean language plpgsql stable as $$
begin
  return rule.depends_slot is not null and (
    select bool_or(id is not null) and bool_and(state not in ('missing', 'failed', 'cancelled'))
    from slateplane.blockers(task, rule));
end $$;

-- Makes a locked record's rows in "dependencies" follow its field.
create or replace function slateplane.store_dependencies(target bigint, rule slateplane.task_rules)
returns void language plpgsql as $$
declare
  ids text[] := slateplane.dependency_ids(target, rule.depends_slot);
begin
  delete from slateplane.dependencies
  where record_key = target and slot = rule.depends_slot and id <> all(ids);
  if ids = '{}' then return; end if;
  insert into slateplane.dependencies (record_key, class_key, slot, id)
  select target, rule.class_key, rule.depends_slot, unnest(ids) on conflict do nothing;
  -- One of them may be finishing right now, unable to see these rows. Look again after the commit.
  perform slateplane.add_follow_up('task', target, rule.field);
end $$;

-- A task of a locked record has become done, or is done no longer. That reaches the tasks after it, and through those
-- that are done, the ones after them.
create or replace function slateplane.refresh_later_tasks(task slateplane.tasks) returns void
language plpgsql as $$
declare
  reached text[] := array[task.field];
  position int := 1;
  later text;
begin
  while position <= cardinality(reached) loop
    for later in
      select field from slateplane.task_rules
      where class_key = task.class_key and reached[position] = any(after) and field <> all(reached)
    loop
      if (slateplane.refresh_task(task.record_key, task.class_key, later)).done then reached := reached || later; end if;
    end loop;
    position := position + 1;
  end loop;
end $$;

-- Dependants are blocked by whether a task is done, and stranded by whether it is a dead end. Where records expire when idle, they are also kept alive by
-- whether it is still open.
create or replace function slateplane.tell_dependants(before slateplane.tasks, task slateplane.tasks) returns void
language plpgsql as $$
begin
  if task.done <> before.done or slateplane.is_dead_end(task) <> slateplane.is_dead_end(before) or (
    slateplane.is_open(task) <> slateplane.is_open(before) and slateplane.idle_seconds_of(task.class_key) is not null) then
    perform slateplane.add_follow_up('dependants', task.record_key, task.field);
  end if;
end $$;

-- dependsOn may be taken away and put back, so what it needs is kept for every task that has ever had it.
create or replace function slateplane.task_rule_added() returns trigger language plpgsql as $$
begin
  insert into slateplane.depended_tasks values (new.class_key, new.field) on conflict do nothing;
  return null;
end $$;

create or replace trigger task_rule_added after insert on slateplane.task_rules
for each row when (new.depends_slot is not null) execute function slateplane.task_rule_added();

-- New records may be what others have been waiting for. An id that was done and is used again is work to be done again.
create or replace function slateplane.join_dependencies(created slateplane.call[]) returns void
language plpgsql as $$
declare
  task record;
begin
  for task in
    select call.record_key, call.class, call.id, depended.field from unnest(created) call,
      lateral (select field from slateplane.depended_tasks where class_key = call.class offset 0) depended
  loop
    delete from slateplane.finished_tasks where class_key = task.class and id = task.id and field = task.field;
    if found or slateplane.idle_seconds_of(task.class) is not null then
      perform slateplane.add_follow_up('dependants', task.record_key, task.field);
    end if;
  end loop;
end $$;

-- Locked records are about to go, with these tasks. Those that are done are remembered by their ids.
create or replace function slateplane.leave_dependencies(targets bigint[], left_tasks slateplane.tasks[])
returns void language plpgsql as $$
declare
  task slateplane.tasks;
begin
  for task in
    select * from unnest(left_tasks) own
    where (select true from slateplane.depended_tasks where class_key = own.class_key and field = own.field)
  loop
    if task.done then
      insert into slateplane.finished_tasks (class_key, id, field)
      select class_key, id, task.field from slateplane.records where key = task.record_key on conflict do nothing;
    elsif slateplane.idle_seconds_of(task.class_key) is not null then
      perform slateplane.add_follow_up('dependants', task.record_key, task.field);
    end if;
  end loop;
  delete from slateplane.dependencies where record_key = any(targets);
end $$;
