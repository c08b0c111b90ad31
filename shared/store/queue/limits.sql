-- Limits on live leases and on the rate of claims, for a whole task and for each group, and pauses.
--
-- Counting races with claiming, so claims on a queue with limits or groups take turns, each until its commit. Nothing
-- else needs the turn. A place is free once a task's row is no longer held, which a claim's catching up brings about
-- for a lapse. Going by the clock alone would give away the place of a renewal that has yet to commit.

-- A queue's rule, which is all null if it has none, and whether it is paused.
create or replace function slateplane.queue_terms(
  wanted_class int, wanted_field text, out rule slateplane.task_rules, out is_paused boolean
) language plpgsql stable as $$
declare
  terms record;
begin
  select (select own from slateplane.task_rules own where class_key = wanted_class and field = wanted_field) as rule,
    exists (select from slateplane.paused_queues where class_key = wanted_class and field = wanted_field) as is_paused
  into terms;
  rule := terms.rule;
  is_paused := terms.is_paused;
end $$;

create or replace function slateplane.is_rationed(rule slateplane.task_rules) returns boolean
language sql immutable as $$
  select rule.limits is not null or rule.group_slot is not null
$$;

create or replace function slateplane.queue_turn_name(rule slateplane.task_rules) returns text
language sql immutable as $$
  select 'queue/' || rule.class_key::text || '/' || rule.field
$$;

-- The claims of a group, or with '*' of the whole task, in the span of a rate that ends now. No row if there are none.
create or replace function slateplane.claims_within(
  rule slateplane.task_rules, wanted_group text, span interval, moment timestamptz
) returns table (claims bigint, first_at timestamptz) language sql stable as $$
  select newest.total - oldest.total + oldest.claims, oldest.at
  from (select at, claims, total from slateplane.claim_log
        where class_key = rule.class_key and field = rule.field and group_key = wanted_group and at >= moment - span
        order by at limit 1) oldest,
    (select total from slateplane.claim_log
     where class_key = rule.class_key and field = rule.field and group_key = wanted_group
     order by at desc limit 1) newest
$$;

-- The claims that count against that rate now. Null where there is no rate.
create or replace function slateplane.recent_claims(rule slateplane.task_rules, wanted_group text) returns bigint
language plpgsql stable as $$
declare
  seconds float8 := case wanted_group when '*' then rule.limits else rule.group_limits end #> '{rate,seconds}';
  moment timestamptz := clock_timestamp();
begin
  if seconds is null then return null; end if;
  return coalesce((select claims from slateplane.claims_within(rule, wanted_group, make_interval(secs => seconds), moment)), 0);
end $$;

-- How many more claims the limits allow a group, or with '*' the whole task. If the rate allows none, "opens_at" is
-- when it next does.
create or replace function slateplane.room_under(
  rule slateplane.task_rules, wanted_group text, held bigint, moment timestamptz, out room int, out opens_at timestamptz
) language plpgsql stable as $$
declare
  limits jsonb := case wanted_group when '*' then rule.limits else rule.group_limits end;
  span interval := make_interval(secs => (limits#>'{rate,seconds}')::float8);
  rate_room bigint;
begin
  if span is not null then
    select (limits#>'{rate,claims}')::int - claims, first_at + span into rate_room, opens_at
    from slateplane.claims_within(rule, wanted_group, span, moment);
    rate_room := coalesce(rate_room, (limits#>'{rate,claims}')::int);
    if rate_room > 0 then opens_at := null; end if;
  end if;
  room := greatest(0, least((limits->'concurrency')::int - held, rate_room, 2147483647));
end $$;

create or replace function slateplane.room_in_queue(
  rule slateplane.task_rules, moment timestamptz, out room int, out opens_at timestamptz
) language plpgsql stable as $$
declare
  held bigint := 0;
  whole record;
begin
  if rule.limits ? 'concurrency' then
    select count(*) into held from slateplane.tasks task
    where class_key = rule.class_key and field = rule.field and not archived and slateplane.stage_of(task) = 'held';
  end if;
  whole := slateplane.room_under(rule, '*', held, moment);
  room := whole.room;
  opens_at := whole.opens_at;
end $$;

-- Takes a queue's turn, and gives the claims that its limits allow, before those of its groups. Null if the caller is
-- to come back in a statement of its own, where it may take its time.
create or replace function slateplane.enter_queue(rule slateplane.task_rules, may_wait boolean) returns int
language plpgsql as $$
begin
  if not slateplane.take_turn(slateplane.queue_turn_name(rule)) then return null; end if;
  while rule.group_slot is not null and slateplane.fold_groups(rule) loop
    if may_wait is not true then return null; end if;
  end loop;
  return (slateplane.room_in_queue(rule, clock_timestamp())).room;
end $$;

-- For claims that name their records: whether the limits allow each of these tasks, in turn. Null as above.
create or replace function slateplane.fit_limits(
  free slateplane.tasks[], rule slateplane.task_rules, may_wait boolean
) returns boolean[] language plpgsql as $$
declare
  room int;
  task slateplane.tasks;
  taken text[] := '{}';
  fits boolean;
  all_fits boolean[] := '{}';
begin
  perform slateplane.catch_up_queue(rule.class_key, rule.field);
  room := slateplane.enter_queue(rule, may_wait);
  if room is null then return null; end if;
  foreach task in array free loop
    fits := cardinality(taken) < room and (rule.group_limits is null
      or cardinality(array_positions(taken, task.group_key)) < (slateplane.room_under(rule, task.group_key, coalesce(
        (select (counts->'held')::bigint from slateplane.task_groups
         where class_key = rule.class_key and field = rule.field and group_key = task.group_key), 0),
        clock_timestamp())).room);
    if fits then taken := array_append(taken, task.group_key); end if;
    all_fits := all_fits || fits;
  end loop;
  return all_fits;
end $$;

-- Counts new leases against the rates. The caller has the queue's turn.
create or replace function slateplane.log_claims(
  held slateplane.tasks[], rule slateplane.task_rules, moment timestamptz
) returns void language plpgsql as $$
begin
  insert into slateplane.claim_log (class_key, field, group_key, at, claims, total, expires_at)
  select rule.class_key, rule.field, counted.group_key, greatest(moment, newest.at + interval '1 microsecond'),
    counted.claims, coalesce(newest.total, 0) + counted.claims, moment + make_interval(secs => (rate->'seconds')::float8)
  from (select '*', cardinality(held), rule.limits->'rate'
        union all
        select group_key, count(*), rule.group_limits->'rate' from unnest(held) group by group_key
  ) counted (group_key, claims, rate)
    left join lateral (
      select at, total from slateplane.claim_log
      where class_key = rule.class_key and field = rule.field and group_key = counted.group_key
      order by at desc limit 1) newest on true
  where rate is not null;
end $$;

-- Deletes one batch of the claims that no longer count. True if there may be more.
create or replace function slateplane.sweep_claim_log() returns boolean language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  deleted int;
begin
  delete from slateplane.claim_log where ctid = any(array(
    select ctid from slateplane.claim_log where expires_at < statement_timestamp()
    order by expires_at limit 2000 for update skip locked));
  get diagnostics deleted = row_count;
  return deleted = 2000;
end $$;

-- Pauses or resumes. The calls hold their class's lock alone, so no claim that began before a pause commits after it.
create or replace function slateplane.pause_queues(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  call slateplane.call;
begin
  foreach call in array calls loop
    if call.is_paused then
      insert into slateplane.paused_queues values (call.class, call.field) on conflict do nothing;
    else
      delete from slateplane.paused_queues where class_key = call.class and field = call.field;
    end if;
    if found then perform slateplane.audit_call(call, case when call.is_paused then 'pause' else 'resume' end); end if;
  end loop;
  return slateplane.outcomes_of(calls, 'ok');
end $$;
