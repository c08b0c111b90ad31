-- A follow-up is work that a commit leaves for afterwards, because it may be large, needs other
-- records' locks, or must see what committed at the same time. The gateway that made the change
-- does it before it answers. If that one dies, claim-next and the sweep do it.
--
--   task        refresh one task
--   dependants  refresh this task on each record that depends on the id
--   record      apply the class's edited rules to a record that was locked at the time
--   purge       delete the rest of a deleted record's history
--   parent      wake this task if its last child has ended
--   children    cancel those of this task's children that are orphans
--   child       the same for one that was locked at the time
--   resume      reopen this task's failed and cancelled children, and then let it run

-- Long work goes in slices of this length, so that its locks are held only briefly.
create or replace function slateplane.end_of_slice() returns timestamptz language sql as $$
  select clock_timestamp() + interval '10 milliseconds'
$$;

create or replace function slateplane.origin_of(wanted_class int, wanted_id text) returns text language sql immutable as $$
  select wanted_class::text || '/' || wanted_id
$$;

-- Its origin is that of the follow-up in hand, or else the record that has changed, which as a rule is the target.
create or replace function slateplane.add_follow_up(
  follow_up_kind text, target bigint, task_field text, changed bigint default null
) returns void language plpgsql as $$
begin
  insert into slateplane.follow_ups (class_key, kind, id, field, record_key, origin)
  select class_key, follow_up_kind, id, task_field, case when follow_up_kind = 'dependants' then 0 else key end, coalesce(
    nullif(current_setting('slateplane.origin', true), ''),
    (select slateplane.origin_of(class_key, id) from slateplane.records where key = coalesce(changed, target)))
  from slateplane.records where key = target;
  perform set_config('slateplane.has_follow_ups', 'yes', true);
end $$;

create or replace function slateplane.follow_ups_of(wanted_class int, wanted_id text) returns bigint[]
language plpgsql stable as $$
begin
  return array(select key from slateplane.follow_ups where origin = slateplane.origin_of(wanted_class, wanted_id) limit 500);
end $$;

create or replace function slateplane.is_long(follow_up_kind text) returns boolean language sql immutable as $$
  select follow_up_kind in ('dependants', 'purge', 'children', 'resume')
$$;

-- Whether the gateway has some to do for this id once this transaction has committed.
create or replace function slateplane.has_left_follow_ups(wanted_class int, wanted_id text) returns boolean
language sql stable as $$
  select current_setting('slateplane.has_follow_ups', true) is not distinct from 'yes'
    and slateplane.follow_ups_of(wanted_class, wanted_id) <> '{}'
$$;

-- Refreshes a task whose dependencies have changed, on each of these records. Gives those that were locked.
create or replace function slateplane.review_dependants(targets bigint[], wanted_class int, task_field text)
returns bigint[] language plpgsql as $$
declare
  reviewed bigint[] := slateplane.try_refresh_tasks(targets, task_field);
begin
  perform slateplane.review_idleness(reviewed, wanted_class);
  if cardinality(reviewed) = cardinality(targets) then return '{}'; end if;
  return array(select key from slateplane.records where key = any(targets) and key <> all(reviewed));
end $$;

-- True once it has seen to the last dependant.
create or replace function slateplane.refresh_dependants(follow_up slateplane.follow_ups, deadline timestamptz)
returns boolean language plpgsql as $$
declare
  batch constant int := 100;
  dependants bigint[];
  is_done boolean := slateplane.is_finished(follow_up.class_key, follow_up.id, follow_up.field);
  affected bigint[];
begin
  loop
    dependants := array(
      select record_key from slateplane.dependencies
      where class_key = follow_up.class_key and id = follow_up.id and record_key > follow_up.record_key
        and slot = (select depends_slot from slateplane.task_rules
                    where class_key = follow_up.class_key and field = follow_up.field)
      order by record_key limit batch);
    if dependants = '{}' then return true; end if;
    affected := dependants;
    -- Refreshing a task looks at all of its dependencies, which would be quadratic in their number.
    if is_done then
      affected := array(select unnest(dependants) except select unnest(slateplane.still_waiting(
        array(select key from unnest(slateplane.try_lock_records(dependants))), follow_up.class_key, follow_up.field)) order by 1);
    end if;
    perform slateplane.add_follow_up('task', locked, follow_up.field)
    from unnest(slateplane.review_dependants(affected, follow_up.class_key, follow_up.field)) locked;
    if cardinality(dependants) < batch then return true; end if;
    follow_up.record_key := dependants[batch];
    exit when clock_timestamp() > deadline;
  end loop;
  update slateplane.follow_ups set record_key = follow_up.record_key where key = follow_up.key;
  return false;
end $$;

-- Works on these follow-ups until the deadline. It passes over those that another has in hand, and
-- those whose record is locked. True if a further call would get on with them.
create or replace function slateplane.do_follow_ups(follow_up_keys bigint[], deadline timestamptz)
returns boolean language plpgsql as $$
declare
  follow_up_key bigint;
  follow_up slateplane.follow_ups;
  is_done boolean;
  has_more boolean := false;
begin
  foreach follow_up_key in array follow_up_keys loop
    if clock_timestamp() > deadline then return true; end if;
    select * into follow_up from slateplane.follow_ups where key = follow_up_key for update skip locked;
    continue when not found;
    -- One that this transaction may have left stays as it is, to see after the commit what raced with it.
    if (select age(xmin) <= 0 from slateplane.follow_ups where key = follow_up_key) then follow_up.key := null; end if;
    perform set_config('slateplane.origin', coalesce(follow_up.origin, ''), true);
    is_done := case follow_up.kind
      when 'task' then slateplane.review_dependants(array[follow_up.record_key], follow_up.class_key, follow_up.field) = '{}'
      when 'dependants' then slateplane.refresh_dependants(follow_up, deadline)
      when 'record' then slateplane.try_apply_edit(follow_up.record_key)
      when 'purge' then slateplane.purge_record(follow_up.record_key)
      when 'parent' then slateplane.review_parent(follow_up)
      when 'child' then slateplane.review_children(array[follow_up.record_key], resumes => false) = '{}'
      else slateplane.walk_children(follow_up, deadline) end;
    perform set_config('slateplane.origin', '', true);
    if is_done then
      delete from slateplane.follow_ups where key = follow_up.key;
    elsif slateplane.is_long(follow_up.kind) then
      has_more := true;
    end if;
  end loop;
  return has_more;
end $$;

-- One slice of the follow-ups that changes to the calls' records have left. Each outcome says whether
-- its record has more, and which parents it may have woken, since those who wait for them are in other classes.
create or replace function slateplane.finish_follow_ups(calls jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  deadline timestamptz := slateplane.end_of_slice();
  call jsonb;
  follow_up_keys bigint[];
  parents json;
  outcomes json[] := '{}';
begin
  -- A crash that loses this commit brings the follow-ups back too, so it need not wait for the disk.
  perform set_config('synchronous_commit', 'off', true);
  for call in select jsonb_array_elements(calls) loop
    follow_up_keys := slateplane.follow_ups_of((call->'class')::int, call->>'id');
    select json_agg(json_build_array(class_key, id)) into parents from slateplane.follow_ups
    where key = any(follow_up_keys) and kind || '' = 'parent' and not slateplane.has_open_children(record_key, field);
    perform slateplane.do_follow_ups(follow_up_keys, deadline);
    outcomes := outcomes || json_build_object('parents', parents, 'ok', exists (
      select from slateplane.follow_ups where key = any(slateplane.follow_ups_of((call->'class')::int, call->>'id'))
        and (slateplane.is_long(kind) or key <> all(follow_up_keys) or clock_timestamp() > deadline)));
  end loop;
  return to_json(outcomes);
end $$;

-- One slice of any class's follow-ups. True if it finished some, or has more to do.
create or replace function slateplane.sweep_follow_ups() returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  follow_up_keys bigint[] := array(select key from slateplane.follow_ups order by key limit 500);
begin
  if slateplane.do_follow_ups(follow_up_keys, slateplane.end_of_slice()) then return true; end if;
  return (select count(*) from slateplane.follow_ups where key = any(follow_up_keys)) < cardinality(follow_up_keys);
end $$;
