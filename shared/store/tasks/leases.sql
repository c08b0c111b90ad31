-- How leases begin and end. The records are locked, and each task is held or has just been refreshed.

-- Whether the lease of this version is live. Null for a task that nobody holds.
create or replace function slateplane.is_live_lease(task slateplane.tasks, fence bigint, moment timestamptz)
returns boolean language sql immutable as $$
  select task.version = fence and task.lease_until > moment
$$;

-- Gives each task to the call in the same place. They are all of one queue.
create or replace function slateplane.grant_leases(
  calls slateplane.call[], free slateplane.tasks[], rule slateplane.task_rules
) returns slateplane.tasks[] language plpgsql as $$
declare
  -- Read after the limits were, so that no span holds more claims than they allowed.
  moment timestamptz := clock_timestamp();
  call slateplane.call;
  task slateplane.tasks;
  event slateplane.event;
  added slateplane.event[] := '{}';
  held slateplane.tasks[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    call := calls[i];
    task := free[i];
    if task.lapsed_owner is not null and task.error_version = task.version then
      call.event := call.event::jsonb || jsonb_build_object('former_owner', task.lapsed_owner);
    end if;
    event := slateplane.next_event(task.record_key, task.class_key, 'task:' || task.field, call.event, moment);
    task.version := event.version;
    task.owner := call.owner;
    task.attempts := task.attempts + 1;
    task.claimed_at := moment;
    task.timeout_at := moment + make_interval(secs => rule.timeout_seconds);
    added := added || event;
    if task.wait->>'name' is not null and slateplane.step_body(task.record_key, task.field, task.wait->>'name') is null then
      event := slateplane.step_event(task, task.wait->>'name', slateplane.wait_step_body(task), moment);
      task.step_bytes := slateplane.bytes_with_step(task, task.wait->>'name', event.body);
      added := added || event;
    end if;
    task.wait := null;
    held := held || slateplane.task_until(task, moment + make_interval(secs => call.seconds));
  end loop;
  perform slateplane.add_events(added);
  perform slateplane.save_tasks(held);
  if rule.notify is not null then
    perform slateplane.add_deliveries(free[i], held[i]) from generate_subscripts(held, 1) i;
  end if;
  if rule.limits ? 'rate' or rule.group_limits ? 'rate' then perform slateplane.log_claims(held, rule, moment); end if;
  perform slateplane.apply_rules(calls);
  return held;
end $$;

-- What an ending makes of a task. "event" is the one that tells of it.
create or replace function slateplane.task_after_ending(
  task slateplane.tasks, rule slateplane.task_rules, lease_end slateplane.lease_end, event slateplane.event
) returns slateplane.tasks language plpgsql stable as $$
declare
  ending text := lease_end.ending;
  delay_seconds float8 := lease_end.delay_seconds;
  reopens boolean := ending in ('reopened', 'resumed');
begin
  task.version := event.version;
  task.owner := null;
  task.timeout_at := null;
  task.done := ending = 'done';
  task.stopped := case when ending in ('cancelled', 'waiting') then ending end;
  task.wait := lease_end.wait;
  task.is_stranded := null;
  if reopens or ending in ('failed', 'cancelled', 'done') then
    task.error_version := case when ending in ('failed', 'cancelled') then task.version end;
    task.lapsed_owner := null;
    task.failure_cause := null;
  end if;
  if ending = 'failed' then
    task.failures := task.failures + 1;
    if slateplane.is_out_of_budget(task, rule) then task.stopped := 'failed'; end if;
    delay_seconds := coalesce(delay_seconds, slateplane.backoff(rule.backoff_seconds, task.failures));
  elsif reopens then
    task.failures := 0;
    task.attempts_at_reopen := task.attempts;
  elsif ending = 'abandoned' then
    task.attempts := task.attempts - 1;
  elsif ending = 'waiting' then
    -- A claim that ends in a wait uses up none of a call's max_attempts.
    task.attempts_at_reopen := task.attempts_at_reopen + 1;
  end if;
  if ending = 'resumed' and task.first_child is not null then
    task.stopped := 'waiting';
    task.wait := '{"is_resuming":true}';
  end if;
  task := slateplane.task_until(task, event.at + make_interval(secs => delay_seconds));
  if ending = 'reopened' or task.is_stale then task := slateplane.task_afresh(task); end if;
  if reopens then task := slateplane.task_with_times(task, rule, event.at); end if;
  return slateplane.task_at(task, rule, event.at);
end $$;

-- Ends leases, and opens or closes tasks. Gives the tasks in the order asked.
create or replace function slateplane.end_leases(ends slateplane.lease_end[], moment timestamptz)
returns slateplane.tasks[] language plpgsql as $$
declare
  one record;
  before slateplane.tasks;
  task slateplane.tasks;
  rule slateplane.task_rules;
  event slateplane.event;
  added slateplane.event[] := '{}';
  ended slateplane.tasks[] := '{}';
  preceding slateplane.tasks[] := '{}';
  befores slateplane.tasks[];
  afters slateplane.tasks[];
  reopenings int[] := '{}';
  place int;
begin
  if cardinality(ends) = 0 then return ended; end if;
  for one in
    select given, given.ending, given.event,
      (select own from slateplane.tasks own where record_key = given.record_key and field = given.field) as task,
      (select own from slateplane.task_rules own where class_key = given.class_key and field = given.field) as rule,
      (select true from slateplane.task_rules
       where class_key = given.class_key and given.field = any(after) limit 1) as has_later_tasks
    from unnest(ends) given
  loop
    before := one.task;
    rule := one.rule;
    -- As a claim's does. Nothing else in a record's history tells that the lease had lapsed.
    if one.ending = 'cancelled' and before.lapsed_owner is not null and before.error_version = before.version then
      one.event := one.event::jsonb || jsonb_build_object('former_owner', before.lapsed_owner);
    end if;
    event := slateplane.next_event(before.record_key, before.class_key, 'task:' || before.field, one.event, moment);
    task := slateplane.task_after_ending(before, rule, one.given, event);
    added := added || event;
    ended := ended || task;
    if one.has_later_tasks and task.done <> before.done then preceding := preceding || task; end if;
    if rule.depends_slot is not null then perform slateplane.tell_dependants(before, task); end if;
    if slateplane.has_consequences(before, task) then
      befores := befores || before;
      afters := afters || task;
      if task.wait ? 'premises' then perform slateplane.watch_writes(task.class_key); end if;
      if task.wait ? 'is_resuming' then perform slateplane.add_follow_up('resume', task.record_key, task.field); end if;
    end if;
    if one.has_later_tasks and one.ending in ('reopened', 'resumed') then reopenings := reopenings || cardinality(ended); end if;
  end loop;
  perform slateplane.add_events(added);
  perform slateplane.save_tasks(ended);
  if afters is not null then perform slateplane.follow_task_changes(befores, afters); end if;
  foreach place in array reopenings loop
    perform slateplane.outdate_later_tasks(ended[place], ends[place].event::jsonb - 'resume');
  end loop;
  foreach task in array preceding loop
    perform slateplane.refresh_later_tasks(task);
  end loop;
  return ended;
end $$;

-- For an operator: frees one task, whoever holds it, with no failure.
create or replace function slateplane.end_lease(target bigint, task_field text, event_body text) returns void
language plpgsql as $$
begin
  perform slateplane.end_leases(
    array(select row(record_key, class_key, field, 'released', event_body, null, null)::slateplane.lease_end
          from slateplane.tasks where record_key = target and field = task_field),
    clock_timestamp());
end $$;
