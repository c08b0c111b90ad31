-- A task's row says what was true when it was last refreshed. Since then its lease may have lapsed,
-- its delay ended or its dependencies finished. task_at works out what is true now, for readers,
-- and refresh_tasks stores that, for the queue.

-- The state that a row says. The index tasks_by_stage repeats this expression.
create or replace function slateplane.stage_of(task slateplane.tasks) returns text
language sql immutable as $$
  select case when task.done then 'done' when task.stopped is not null then task.stopped
              when task.due_at is null then 'ready' when task.owner is null then 'delayed'
              else 'held' end
$$;

-- Whether a row is in its queue. The indexes of ready tasks repeat this expression.
create or replace function slateplane.is_queued(task slateplane.tasks) returns boolean language sql immutable as $$
  select task.due_at is null and task.stopped is null and not task.done and not task.archived
$$;

-- All null for a task without rules.
create or replace function slateplane.rule_of(task slateplane.tasks) returns slateplane.task_rules
language plpgsql stable as $$
declare
  rule slateplane.task_rules;
begin
  select * into rule from slateplane.task_rules
  where class_key = task.class_key and field = task.field;
  return rule;
end $$;

create or replace function slateplane.task_at(
  task slateplane.tasks, rule slateplane.task_rules, moment timestamptz
) returns slateplane.tasks language plpgsql stable as $$
declare
  ended jsonb;
begin
  -- A live lease, or a task with no rule and nothing that time could end.
  if task.lease_until > moment or num_nonnulls(rule.field, task.owner, task.due_at, task.stopped, task.deadline) = 0 then
    return task;
  end if;
  task := slateplane.task_after_time(task, rule, moment);
  if task.stopped = 'waiting' then
    ended := slateplane.end_of_wait(task);
    if ended is not null then task := slateplane.task_woken(task, ended, moment); end if;
  end if;
  if slateplane.stage_of(task) in ('ready', 'delayed', 'blocked') then
    task.stopped := case when slateplane.is_blocked(task, rule) then 'blocked' end;
  end if;
  task.is_stranded := case when task.stopped = 'blocked' and (task.is_child or rule.depends_slot is not null)
                           then slateplane.is_stranded(task, rule) end;
  task.is_gated := case when rule.notify is not null then slateplane.is_gated(task, rule) end;
  return task;
end $$;

create or replace function slateplane.task_state(
  task slateplane.tasks, moment timestamptz default clock_timestamp()
) returns text language plpgsql stable as $$
begin
  task := slateplane.task_at(task, slateplane.rule_of(task), moment);
  return slateplane.stage_of(task);
end $$;

-- Each row is found by its address, which leaves the planner no join in which to walk the table.
create or replace function slateplane.save_tasks(changed slateplane.tasks[]) returns void
language plpgsql as $$
begin
  update slateplane.tasks stored
  set version = task.version, owner = task.owner, lease_until = task.lease_until,
      due_at = task.due_at, done = task.done, stopped = task.stopped, rank = task.rank,
      attempts = task.attempts, attempts_at_reopen = task.attempts_at_reopen,
      failures = task.failures, error_version = task.error_version, lapsed_owner = task.lapsed_owner,
      group_key = task.group_key, not_before = task.not_before, deadline = task.deadline,
      asked_until = task.asked_until, timeout_at = task.timeout_at, failure_cause = task.failure_cause,
      step_bytes = task.step_bytes, first_child = task.first_child, wait = task.wait,
      is_stranded = task.is_stranded, is_stale = task.is_stale, is_gated = task.is_gated, claimed_at = task.claimed_at,
      ready_at = case when slateplane.stage_of(task) <> 'ready' then null
                      when slateplane.stage_of(stored) = 'ready' then stored.ready_at
                      else coalesce(task.ready_at, clock_timestamp()) end
  from unnest(changed) task, lateral (
    select ctid as address from slateplane.tasks where record_key = task.record_key and field = task.field limit 1) own
  where stored.ctid = own.address;
end $$;

create or replace function slateplane.untouched_task(key slateplane.task_key) returns slateplane.tasks
language plpgsql immutable as $$
declare
  task slateplane.tasks;
begin
  task.record_key := key.record_key;
  task.class_key := key.class_key;
  task.field := key.field;
  task.version := 0;
  task.rank := 0;
  task.attempts := 0;
  task.attempts_at_reopen := 0;
  task.failures := 0;
  task.done := false;
  task.archived := false;
  return task;
end $$;

-- Gives a task what its record's fields say now: its rank, which is the negated priority, its group and its times. A
-- priority that is unset, or is from before the field became a number, is 0.
create or replace function slateplane.task_with_fields(
  task slateplane.tasks, rule slateplane.task_rules, moment timestamptz
) returns slateplane.tasks language plpgsql stable as $$
begin
  task.rank := 0;
  task.group_key := null;
  if rule.priority_slot is not null then
    task.rank := 0 - coalesce(
      (select case when digest ~ '^-?[0-9]' then digest::float8 end from slateplane.slots
       where record_key = task.record_key and slot = rule.priority_slot), 0);
  end if;
  if rule.group_slot is not null then
    task.group_key := coalesce(
      (select digest from slateplane.slots where record_key = task.record_key and slot = rule.group_slot), '');
  end if;
  return slateplane.task_with_times(task, rule, moment);
end $$;

-- The event for what time, or the end of a wait, has done to a task since it was stored, if followers are to hear of it.
create or replace function slateplane.lapse_event(stored slateplane.tasks, task slateplane.tasks, moment timestamptz)
returns slateplane.event[] language plpgsql as $$
begin
  if stored.stopped = 'waiting' and task.wait ? 'ended' and slateplane.is_open(task) then
    return array[slateplane.next_event(task.record_key, task.class_key, 'lapse:' || task.field, '{"action":"wake"}', moment)];
  end if;
  if (stored.owner is null or task.owner is not null)
    and (task.failure_cause is distinct from 'deadline' or stored.stopped = 'failed' or task.stopped <> 'failed') then
    return '{}';
  end if;
  return array[slateplane.next_event(task.record_key, task.class_key, 'lapse:' || task.field,
    json_strip_nulls(json_build_object('action', 'lapse', 'owner', stored.owner, 'cause', task.failure_cause))::text,
    least(stored.lease_until, stored.deadline, moment))];
end $$;

-- Brings the rows of locked records' tasks up to date, and gives them in the order asked. A task has no row yet if its
-- record is new, or if its class has gained it since. A caller that knows whether the records are children says so.
create or replace function slateplane.refresh_tasks(
  wanted slateplane.task_key[], moment timestamptz, are_children boolean default null
) returns slateplane.tasks[] language plpgsql as $$
declare
  loaded record;
  stored slateplane.tasks;
  task slateplane.tasks;
  rule slateplane.task_rules;
  refreshed slateplane.tasks[] := '{}';
  added slateplane.tasks[] := '{}';
  changed slateplane.tasks[] := '{}';
  lapses slateplane.event[] := '{}';
  befores slateplane.tasks[];
  afters slateplane.tasks[];
  has_children boolean;
begin
  for loaded in
    select key,
      (select own from slateplane.tasks own where record_key = key.record_key and field = key.field) as stored,
      (select own from slateplane.task_rules own where class_key = key.class_key and field = key.field) as rule
    from unnest(wanted) key
  loop
    stored := loaded.stored;
    rule := loaded.rule;
    task := stored;
    if stored.field is null then
      task := slateplane.untouched_task(loaded.key);
      task.is_child := nullif(coalesce(are_children, slateplane.has_parent(task.record_key)), false);
    end if;
    if task.is_stale and (task.lease_until > moment) is not true then task := slateplane.task_afresh(task); end if;
    has_children := has_children or task.is_child;
    -- Time comes first, so that a later deadline does not undo one that had passed.
    if num_nonnulls(rule.field, task.group_key, task.not_before, task.deadline, nullif(task.rank, 0)) > 0 then
      task := slateplane.task_with_fields(slateplane.task_after_time(task, rule, moment), rule, moment);
    end if;
    task := slateplane.task_at(task, rule, moment);
    refreshed := refreshed || task;
    if stored.field is null then
      task.ready_at := case when slateplane.stage_of(task) = 'ready' then moment end;
      added := added || task;
      if task.is_child and slateplane.has_ended(task) then perform slateplane.tell_parent(task); end if;
      if task.is_gated is not null then perform slateplane.add_deliveries(stored, task); end if;
    elsif task operator(pg_catalog.*<>) stored then
      changed := changed || task;
      lapses := lapses || slateplane.lapse_event(stored, task, moment);
      if rule.depends_slot is not null then perform slateplane.tell_dependants(stored, task); end if;
      if slateplane.has_consequences(stored, task) then
        befores := befores || stored;
        afters := afters || task;
      end if;
    end if;
  end loop;
  if cardinality(added) > 0 then insert into slateplane.tasks select * from unnest(added); end if;
  if cardinality(lapses) > 0 then perform slateplane.add_events(lapses); end if;
  if cardinality(changed) > 0 then perform slateplane.save_tasks(changed); end if;
  if afters is not null then perform slateplane.follow_task_changes(befores, afters); end if;
  return case when has_children then slateplane.cancel_orphans(refreshed, moment) else refreshed end;
end $$;

-- A set of one.
create or replace function slateplane.refresh_task(target bigint, wanted_class int, task_field text)
returns slateplane.tasks language sql as $$
  select (slateplane.refresh_tasks(
    array[row(target, wanted_class, task_field)::slateplane.task_key], clock_timestamp()))[1]
$$;

-- Refreshes one task on each of these records that it can lock. Gives the records that it got.
create or replace function slateplane.try_refresh_tasks(targets bigint[], task_field text) returns bigint[]
language plpgsql as $$
declare
  locked slateplane.records[] := slateplane.try_lock_records(targets);
begin
  perform slateplane.refresh_tasks(
    array(select row(key, class_key, task_field)::slateplane.task_key from unnest(locked) where state = 'live'),
    clock_timestamp());
  return array(select key from unnest(locked));
end $$;

-- Refreshes one batch of the tasks whose lease or delay has ended. It passes over locked records.
-- Keeping such tasks out of the queue until then means that claim-next never walks past the ones
-- being worked on. True if it refreshed any.
create or replace function slateplane.requeue_due(wanted_class int, wanted_field text) returns boolean
language plpgsql as $$
declare
  moment timestamptz := clock_timestamp();
  due bigint[] := array(
    select record_key from slateplane.tasks task
    where class_key = wanted_class and field = wanted_field and slateplane.changes_at(task) <= moment and not archived
    order by slateplane.changes_at(task) limit 250);
begin
  return due <> '{}' and slateplane.is_writable() and slateplane.try_refresh_tasks(due, wanted_field) <> '{}';
end $$;

-- One short batch of that, over all of a class's tasks.
create or replace function slateplane.refresh_due_tasks(wanted_class int) returns boolean
language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  deadline timestamptz := slateplane.end_of_slice();
  task_field text;
  refreshed_any boolean := false;
begin
  for task_field in
    select jsonb_array_elements_text(tasks) from slateplane.classes where key = wanted_class
  loop
    if slateplane.requeue_due(wanted_class, task_field) then refreshed_any := true; end if;
    exit when refreshed_any and clock_timestamp() > deadline;
  end loop;
  return refreshed_any;
end $$;

-- When and how an event of a task was made. Null for version 0.
create or replace function slateplane.task_event(task slateplane.tasks, event_version bigint)
returns slateplane.events language plpgsql stable strict as $$
declare
  event slateplane.events;
begin
  select * into event from slateplane.events
  where record_key = task.record_key and slot = 'task:' || task.field and version = event_version;
  return event;
end $$;

-- Who made the event behind last_error, and its evidence. It is read from the history, so that
-- redaction has only one place to look.
create or replace function slateplane.last_error_json(task slateplane.tasks) returns json
language plpgsql stable as $$
declare
  body json;
begin
  if task.lapsed_owner is not null or task.failure_cause is not null then
    return json_build_object('lapsed_owner', task.lapsed_owner, 'cause', task.failure_cause);
  end if;
  body := (slateplane.task_event(task, task.error_version)).body;
  return json_build_object('by', body->'by', 'evidence', left(body->>'evidence', 4096));
end $$;

-- The rows of a record's tasks, joined by commas, as decodeTask reads them.
create or replace function slateplane.tasks_json(target slateplane.records) returns text
language plpgsql stable as $$
declare
  moment timestamptz := clock_timestamp();
  task slateplane.tasks;
  rule slateplane.task_rules;
  state text;
  stored record;
  task_rows text;
begin
  for stored in
    select own, (select rules from slateplane.task_rules rules
                 where class_key = own.class_key and field = own.field) as rule
    from slateplane.tasks own where record_key = target.key
  loop
    task := stored.own;
    rule := stored.rule;
    if target.expires_at <= moment then
      task.owner := null;
      task.lease_until := null;
      task.due_at := null;
      task.deadline := null;
    end if;
    task := slateplane.task_at(task, rule, moment);
    state := slateplane.stage_of(task);
    task_rows := concat(task_rows || ',', json_build_array(
      task.field, task.version, task.owner, task.lease_until, state = 'held', task.done, task.attempts,
      json_strip_nulls(json_build_object(
        'state', state,
        'failures', task.failures,
        'last_error', case when task.error_version is not null or task.failure_cause is not null
                      then slateplane.last_error_json(task) end,
        'claimed_at', case when state = 'held' then (slateplane.task_event(task, task.version)).at end,
        'available_at', case when state = 'delayed' then task.due_at end,
        'until', case when state = 'waiting' then slateplane.until_json(task) end,
        'waiting_for', case when state = 'blocked' then slateplane.waiting_for(task, rule) end))));
  end loop;
  return task_rows;
end $$;
