-- claim-next. The calls of a round ask the same of one queue, so one walk along it serves them all.

-- One slice of what a queue is behind with. Of the tasks that have fallen due it takes those first that come first in
-- the queue. Gives the place of the first that it had to leave, if any: no claim may go past that.
create or replace function slateplane.catch_up_queue(wanted_class int, wanted_field text)
returns slateplane.queue_place language plpgsql as $$
declare
  batch constant int := 500;
  moment timestamptz := clock_timestamp();
  due slateplane.queue_place[];
  follow_up_keys bigint[];
begin
  select
    array(select row(rank, record_key)::slateplane.queue_place from slateplane.tasks task
          where class_key = wanted_class and field = wanted_field and slateplane.changes_at(task) <= moment
            and not archived
          order by rank, record_key limit batch + 1),
    array(select key from slateplane.follow_ups
          where class_key = wanted_class and (field = wanted_field or kind = 'record') limit 200)
  into due, follow_up_keys;
  if cardinality(due) > 0 then
    perform slateplane.try_refresh_tasks(array(select record_key from unnest(due[:batch])), wanted_field);
  end if;
  if follow_up_keys <> '{}' then perform slateplane.do_follow_ups(follow_up_keys, slateplane.end_of_slice()); end if;
  return due[batch + 1];
end $$;

-- Locks these records, and gives the tasks of those that really are ready and match, with "passed": the first that
-- another has locked. If some were orphans, it also gives their groups.
create or replace function slateplane.lock_candidates(
  call slateplane.call, targets bigint[], out claims slateplane.claim[], out passed bigint, out orphan_groups text[]
) language plpgsql as $$
declare
  locked slateplane.records[] := slateplane.try_lock_records(targets);
  moment timestamptz := clock_timestamp();
  candidate slateplane.records;
  live slateplane.records[] := '{}';
  keys slateplane.task_key[] := '{}';
  tasks slateplane.tasks[];
  task slateplane.tasks;
begin
  claims := '{}';
  if cardinality(locked) < cardinality(targets) then
    select key into passed from slateplane.records
    where key = any(targets) and key not in (select key from unnest(locked)) limit 1;
  end if;
  foreach candidate in array locked loop
    if candidate.state <> 'live' or candidate.expires_at <= moment then
      -- The sweep is behind. Without this, every call would walk past the record again.
      perform slateplane.retire_records(array[candidate.key]);
      delete from slateplane.queue_entries where record_key = candidate.key;
    else
      live := live || candidate;
      keys := keys || row(candidate.key, call.class, call.field)::slateplane.task_key;
    end if;
  end loop;
  tasks := slateplane.refresh_tasks(keys, moment);
  for i in 1 .. cardinality(tasks) loop
    task := tasks[i];
    if slateplane.stage_of(task) = 'ready' and slateplane.matches_call(task, call) then
      claims := claims || row(live[i].id, task, null, live[i].traceparent)::slateplane.claim;
    else
      perform slateplane.update_queue_entries(task, is_ready => slateplane.stage_of(task) = 'ready');
      if task.is_child and task.stopped = 'cancelled' then orphan_groups := orphan_groups || task.group_key; end if;
    end if;
  end loop;
end $$;

-- Goes along the queue and locks up to "wanted" tasks, passing over locked records. "stop" says why it got fewer
-- before the queue's end: 'full' if their records are large or another walk may get more, and 'behind' if it lacks
-- time, the queue's turn or a filtered queue.
create or replace function slateplane.walk_queue(
  call slateplane.call, rule slateplane.task_rules, wanted int,
  out claims slateplane.claim[], out passed bigint, out stop text
) language plpgsql as $$
declare
  first_due slateplane.queue_place := slateplane.catch_up_queue(call.class, call.field);
  most_steps int := case when call.is_last_try is not true then 50 end;
  deadline timestamptz := clock_timestamp() + interval '100 milliseconds';
  place slateplane.queue_place := row('-infinity', 0);
  queue slateplane.filtered_queues;
  hashes bigint[];
  own_keys bigint[];
  room int;
  searched record;
  targets bigint[];
  tried bigint[] := '{}';
  avoided text[];
  candidates record;
  claim slateplane.claim;
  bytes bigint := 0;
begin
  claims := '{}';
  if slateplane.is_rationed(rule) then
    room := slateplane.enter_queue(rule, call.may_wait);
    if room is null then stop := 'behind'; end if;
    wanted := least(wanted, coalesce(room, 0));
  end if;
  if call.reach is not null then
    own_keys := slateplane.keys_to_search(call, rule);
    if own_keys is null then call.filters := (call.reach->0) || call.filters; end if;
  end if;
  if own_keys is null and rule.group_slot is null and slateplane.is_selective(call) then
    queue := slateplane.filtered_queue_for(call);
    if queue.key is not null and queue.filled_to is null then hashes := slateplane.filter_hashes(call.filters); end if;
  end if;
  <<walk>>
  while cardinality(claims) < wanted loop
    if rule.group_slot is not null or own_keys is not null then
      -- The groups' rows do not know yet of what this walk has taken.
      if cardinality(claims) > 0 then stop := 'full'; end if;
      exit when cardinality(claims) > 0;
      targets := case when own_keys is null then slateplane.search_groups(call, rule, wanted, tried, avoided)
                      else slateplane.search_records(call, own_keys, wanted, tried) end;
      if targets = '{}' and avoided is not null and own_keys is null then
        targets := slateplane.search_groups(call, rule, wanted, tried, null);
      end if;
      exit when targets = '{}';
      tried := tried || targets;
    else
      if hashes is null then
        searched := slateplane.search_queue(call, wanted - cardinality(claims), most_steps, place);
      else
        searched := slateplane.search_filtered_queue(queue.key, hashes, wanted - cardinality(claims), place);
      end if;
      place := searched.place;
      targets := searched.targets;
      if targets = '{}' then
        exit when searched.gave_up is not true;
        -- Building a filtered queue, or searching on without one, would hold up the others in a shared statement.
        stop := 'behind';
        exit when cardinality(claims) > 0 or call.may_wait is not true or slateplane.build_filtered_queue(call);
        stop := null;
        most_steps := null;
        continue;
      end if;
    end if;

    candidates := slateplane.lock_candidates(call, targets);
    passed := coalesce(passed, candidates.passed);
    foreach claim in array candidates.claims loop
      stop := case when bytes > 1000000 then 'full'
        when ((claim.task).rank, (claim.task).record_key) > (first_due.rank, first_due.record_key) then 'behind' end;
      exit walk when stop is not null;
      claim.record := slateplane.record_json(call.content, (claim.task).record_key);
      bytes := bytes + coalesce(octet_length(claim.record), 0) + coalesce((claim.task).step_bytes, 0);
      claims := claims || claim;
    end loop;
    if most_steps is not null and clock_timestamp() > deadline then
      stop := 'behind';
      exit;
    end if;
    -- Thousands more may follow, and cancelling those is a follow-up's work. Other groups and later tasks go first.
    continue when candidates.orphan_groups is null or cardinality(claims) = wanted;
    if rule.group_slot is not null then
      avoided := avoided || candidates.orphan_groups;
    elsif own_keys is null then
      place := slateplane.past_orphans(call, place);
    end if;
  end loop;
end $$;

-- A record that the walk has not seen, and that may yet have a ready task: it has fallen due, or has a follow-up.
-- 0 stands for many: those that an edit has yet to put in groups, or the dependants of a task that has just been done. An
-- atomic batch cannot wait for its own follow-ups.
create or replace function slateplane.unrefreshed_record(call slateplane.call, rule slateplane.task_rules)
returns bigint
language plpgsql stable as $$
begin
  return coalesce(
    (select record_key from slateplane.tasks task
     where class_key = call.class and field = call.field and not archived
       and slateplane.changes_at(task) <= statement_timestamp()
     order by slateplane.changes_at(task) limit 1),
    (select 0 from slateplane.classes where key = call.class and unqueued_after is not null
       and rule.group_slot is not null),
    (select case when kind = 'dependants' then 0 else record_key end from slateplane.follow_ups
     where class_key = call.class and (field = call.field or kind = 'record') and kind not in ('children', 'resume')
       and (call.is_last_try is not true or age(xmin) > 0) limit 1));
end $$;

-- The outcome for a call that gets nothing from a queue that is up to date.
create or replace function slateplane.empty_outcome(call slateplane.call, rule slateplane.task_rules, is_paused boolean)
returns slateplane.outcome language plpgsql stable as $$
declare
  moment timestamptz := clock_timestamp();
  next_at timestamptz := slateplane.next_change_at(call.class, call.field);
  whole record;
  is_held_back boolean := is_paused;
begin
  if slateplane.is_rationed(rule) then
    whole := slateplane.room_in_queue(rule, moment);
    next_at := least(next_at, whole.opens_at,
      (select min(opens_at) from slateplane.task_groups where class_key = call.class and field = call.field));
    -- A rate that has opened since the walk shows as room, with a task to take.
    is_held_back := is_paused or whole.room = 0 or not slateplane.is_selective(call) or exists (
      select from slateplane.task_groups
      where class_key = call.class and field = call.field and counts ? 'ready' and head_rank is null
        and (call.reach is null or group_key in (
          select group_key from slateplane.tasks_within(call.class, call.field, call.reach, moment) where state = 'ready')));
  end if;
  is_held_back := is_held_back and slateplane.has_ready_task_within(call.class, call.field, call.reach);
  return slateplane.outcome_of(null, case when is_held_back then 'held_back' else 'no_work' end, at => next_at);
end $$;

-- Walks the queue for a round's calls. "rest" is the outcome for those that the claims do not reach. It says that
-- there is no work only if no task can be had. If one may be, it is "queue_busy", and the call asks again in a statement
-- of its own. There it may wait a moment for the record in its way, which so delays only calls that find nothing else.
create or replace function slateplane.find_claims(
  call slateplane.call, rule slateplane.task_rules, wanted int, out claims slateplane.claim[], out rest slateplane.outcome
) language plpgsql as $$
declare
  walked record;
  in_the_way bigint;
begin
  for attempt in 1 .. 2 loop
    walked := slateplane.walk_queue(call, rule, wanted);
    claims := walked.claims;
    if cardinality(claims) = wanted or walked.stop = 'full' then
      rest := slateplane.outcome_of(null, 'deferred');
      return;
    end if;
    in_the_way := case when walked.stop = 'behind' then 0
                       else coalesce(walked.passed, slateplane.unrefreshed_record(call, rule)) end;
    -- The holder of a queue's turn waits for no record.
    exit when attempt = 2 or cardinality(claims) > 0 or coalesce(in_the_way, 0) = 0 or call.may_wait is not true
      or slateplane.is_rationed(rule) or not slateplane.lock_record_briefly(in_the_way);
  end loop;
  if in_the_way is not null then rest := slateplane.outcome_of(null, 'queue_busy'); end if;
end $$;

create or replace function slateplane.claim_next(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  terms record := slateplane.queue_terms(calls[1].class, calls[1].field);
  call slateplane.call;
  wanted int := 0;
  walked record;
  rest slateplane.outcome;
  claims slateplane.claim[] := '{}';
  claim slateplane.claim;
  takers slateplane.call[] := '{}';
  tasks slateplane.tasks[] := '{}';
  own slateplane.claim[];
  dealt int := 0;
  outcomes slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    exit when wanted >= 200;
    wanted := wanted + coalesce(call.most, 1);
  end loop;
  if not terms.is_paused then
    walked := slateplane.find_claims(calls[1], terms.rule, wanted);
    claims := walked.claims;
    rest := walked.rest;
  end if;

  foreach call in array calls loop
    for i in cardinality(takers) + 1 .. least(cardinality(takers) + coalesce(call.most, 1), cardinality(claims)) loop
      call.record_key := (claims[i].task).record_key;
      takers := takers || call;
      tasks := tasks || claims[i].task;
    end loop;
  end loop;
  if cardinality(takers) > 0 then tasks := slateplane.grant_leases(takers, tasks, terms.rule); end if;

  foreach call in array calls loop
    own := '{}';
    while takers[dealt + 1].place = call.place loop
      dealt := dealt + 1;
      claim := claims[dealt];
      claim.task := tasks[dealt];
      -- The walk read the record to learn its size, before the lease was in it.
      if call.content ? 'with_tasks' then claim.record := slateplane.record_json(call.content, tasks[dealt].record_key); end if;
      own := own || claim;
    end loop;
    if cardinality(own) > 0 then
      outcomes := outcomes || slateplane.outcome_of(call.place, 'ok', (own[1].task).record_key, claims => own);
    else
      if rest.code is null then rest := slateplane.empty_outcome(call, terms.rule, terms.is_paused); end if;
      rest.place := call.place;
      outcomes := outcomes || rest;
    end if;
  end loop;
  return outcomes;
end $$;
