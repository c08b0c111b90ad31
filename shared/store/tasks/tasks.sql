-- The calls that name a record's task. One that only the holder may make has its lease among its fences.

-- The task of each call, up to date.
create or replace function slateplane.tasks_of(calls slateplane.call[], moment timestamptz)
returns slateplane.tasks[] language plpgsql as $$
declare
  call slateplane.call;
  keys slateplane.task_key[] := '{}';
begin
  foreach call in array calls loop
    keys := keys || row(call.record_key, call.class, call.field)::slateplane.task_key;
  end loop;
  return slateplane.refresh_tasks(keys, moment);
end $$;

-- Ends the lease on each call's task, in the way that the call says.
create or replace function slateplane.end_own_leases(calls slateplane.call[], moment timestamptz)
returns slateplane.tasks[] language plpgsql as $$
declare
  call slateplane.call;
  ends slateplane.lease_end[] := '{}';
begin
  foreach call in array calls loop
    ends := ends
      || row(call.record_key, call.class, call.field, call.ending, call.event, call.seconds, call.wait)
        ::slateplane.lease_end;
  end loop;
  return slateplane.end_leases(ends, moment);
end $$;

-- The calls are all for one task of one class.
create or replace function slateplane.claim_tasks(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  tasks slateplane.tasks[] := slateplane.tasks_of(calls, moment);
  terms record := slateplane.queue_terms(calls[1].class, calls[1].field);
  task slateplane.tasks;
  code text;
  free slateplane.tasks[] := '{}';
  fits boolean[];
  refused slateplane.outcome[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    task := tasks[i];
    code := case when slateplane.stage_of(task) not in ('ready', 'delayed') then slateplane.stage_of(task)
                 when task.not_before is not null then 'too_early' when terms.is_paused then 'paused' end;
    if code is null then
      free := free || task;
    else
      refused := refused || slateplane.outcome_of(calls[i].place, code, task => task);
    end if;
  end loop;
  calls := slateplane.remaining(calls, refused);

  if cardinality(free) > 0 and slateplane.is_rationed(terms.rule) then
    fits := slateplane.fit_limits(free, terms.rule, calls[1].may_wait);
    if fits is null then return refused || slateplane.outcomes_of(calls, 'locked'); end if;
    refused := refused || array(
      select slateplane.outcome_of(calls[i].place, 'limited') from generate_subscripts(fits, 1) i where not fits[i]);
    calls := slateplane.remaining(calls, refused);
    free := array(select free[i] from generate_subscripts(fits, 1) i where fits[i]);
  end if;
  if cardinality(free) = 0 then return refused; end if;
  tasks := slateplane.grant_leases(calls, free, terms.rule);
  return refused || array(
    select slateplane.outcome_of(calls[i].place, 'ok', calls[i].record_key,
      claims => array[row(calls[i].id, tasks[i], null, slateplane.traceparent_of(calls[i].record_key))::slateplane.claim])
    from generate_subscripts(calls, 1) i);
end $$;

-- Without call.seconds, for as long as the claim asked.
create or replace function slateplane.renew_leases(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  tasks slateplane.tasks[] := slateplane.tasks_of(calls, moment);
  task slateplane.tasks;
  renewed slateplane.tasks[] := '{}';
  refused slateplane.outcome[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    task := tasks[i];
    -- It has just been found an orphan.
    if task.owner is null then
      refused := refused || slateplane.outcome_of(calls[i].place, 'lease_lost', task => task, names => array[task.field]);
      continue;
    end if;
    renewed := renewed || slateplane.task_until(task, moment + make_interval(secs => coalesce(
      calls[i].seconds, ((slateplane.task_event(task, task.version)).body::json->>'lease_seconds')::float8)));
  end loop;
  perform slateplane.save_tasks(renewed);
  perform slateplane.apply_rules(calls);
  return refused || slateplane.outcomes_of(slateplane.remaining(calls, refused), 'ok', renewed);
end $$;

-- Reopening leaves an open task that nobody has tried as it is.
create or replace function slateplane.is_untried(task slateplane.tasks) returns boolean language sql immutable as $$
  select slateplane.stage_of(task) in ('ready', 'blocked') and task.attempts = task.attempts_at_reopen
    and task.step_bytes is null and task.wait is null
$$;

-- Null if a task may be reopened, or else the refusal's code.
create or replace function slateplane.why_not_reopen(task slateplane.tasks, moment timestamptz) returns text
language plpgsql stable as $$
begin
  return case when task.owner is not null then 'held'
    when slateplane.time_in(task.record_key, (slateplane.rule_of(task)).deadline_slot) <= moment then 'past_deadline'
    when task.is_child and slateplane.why_orphan(task.record_key, moment, task.field) is not null then 'orphan' end;
end $$;

-- The other tasks of its record that a release is to reopen, up to date.
create or replace function slateplane.tasks_to_reopen(call slateplane.call, moment timestamptz)
returns slateplane.tasks[] language sql as $$
  select slateplane.refresh_tasks(
    array(select row(call.record_key, call.class, field)::slateplane.task_key from unnest(call.reopen) field), moment)
$$;

-- With their writes and the reopening of other tasks, if they have any. All is checked before any is done.
create or replace function slateplane.release_tasks(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  call slateplane.call;
  refused slateplane.outcome[] := '{}';
  outcomes slateplane.outcome[];
  outcome slateplane.outcome;
  released slateplane.tasks[];
  reopened slateplane.lease_end[] := '{}';
begin
  foreach call in array calls loop
    if call.wait is not null and not slateplane.has_room_to_wait(call, moment) then
      refused := refused || slateplane.outcome_of(call.place, 'steps_too_large');
      continue;
    end if;
    continue when call.reopen is null;
    refused := refused || array(
      select slateplane.outcome_of(call.place, code, task => task)
      from unnest(slateplane.tasks_to_reopen(call, moment)) task, slateplane.why_not_reopen(task, moment) code
      where code is not null limit 1);
  end loop;
  calls := slateplane.remaining(calls, refused);

  outcomes := slateplane.apply_writes(calls, moment);
  released := slateplane.end_own_leases(calls, moment);
  for i in 1 .. cardinality(calls) loop
    outcome := outcomes[i];
    outcome.task := released[i];
    outcomes[i] := outcome;
    continue when calls[i].reopen is null;
    reopened := reopened || array(
      select row(record_key, class_key, field, 'reopened', calls[i].reopen_event, null, null)::slateplane.lease_end
      from unnest(slateplane.tasks_to_reopen(calls[i], moment)) task where not slateplane.is_untried(task));
  end loop;
  if cardinality(reopened) > 0 then perform slateplane.end_leases(reopened, moment); end if;
  perform slateplane.apply_rules(calls);
  return refused || outcomes;
end $$;

-- Reopens, resumes or cancels, as call.ending says. With call.version, only if the task is still at it.
create or replace function slateplane.manage_tasks(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  tasks slateplane.tasks[] := slateplane.tasks_of(calls, moment);
  call slateplane.call;
  task slateplane.tasks;
  refused slateplane.outcome[] := '{}';
  code text;
  unchanged slateplane.outcome[] := '{}';
  changing slateplane.call[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    call := calls[i];
    task := tasks[i];
    code := case when call.ending <> 'cancelled' then slateplane.why_not_reopen(task, moment) end;
    if code is not null then
      refused := refused || slateplane.outcome_of(call.place, code, task => task);
    elsif task.version <> call.version then
      refused := refused || slateplane.outcome_of(call.place, 'conflict',
        stale => array[row('task:' || task.field, task.version)::slateplane.premise]);
    elsif call.ending <> 'reopened' and task.done then
      refused := refused || slateplane.outcome_of(call.place, 'done', task => task);
    elsif call.ending = task.stopped or (call.ending <> 'cancelled' and slateplane.is_untried(task)) then
      unchanged := unchanged || slateplane.outcome_of(call.place, 'ok', task => task);
    else
      changing := changing || call;
    end if;
  end loop;
  tasks := slateplane.end_own_leases(changing, moment);
  perform slateplane.apply_rules(slateplane.remaining(calls, refused));
  return refused || unchanged || slateplane.outcomes_of(changing, 'ok', tasks);
end $$;

-- Frees tasks whose claimer had gone by the time that it got the lease, unless a retry under the
-- claim's idempotency key has been given that lease. A later retry claims anew.
create or replace function slateplane.abandon_claims(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  unwanted slateplane.call[] := array(
    select call from unnest(calls) call
    where (select replayed from slateplane.replies where key = call.claim_key) is not true);
begin
  delete from slateplane.replies where key = any(array(select claim_key from unnest(unwanted)));
  perform slateplane.end_own_leases(unwanted, moment);
  return slateplane.outcomes_of(calls, 'nothing');
end $$;
