-- Lease tokens. A call that is made with one has "lease" in its proof: {class, id, field, version}.

-- Why a lease that is not live has ended: the first event of its task after the claim, or else what time has done.
create or replace function slateplane.cause_of_ending(target bigint, task_field text, fence bigint, moment timestamptz)
returns json language plpgsql stable as $$
declare
  task slateplane.tasks := (select own from slateplane.tasks own where record_key = target and field = task_field);
  ending slateplane.events;
begin
  -- The id may belong to a later record by now.
  if (slateplane.task_event(task, fence)).version is null then return '{"refused":"token_ended"}'; end if;
  select later.* into ending from unnest(array['task:', 'lapse:']) kind, lateral (
    select * from slateplane.events
    where record_key = target and slot = kind || task_field and version > fence order by version limit 1) later
  order by later.version limit 1;
  task := slateplane.task_at(task, slateplane.rule_of(task), moment);
  return json_build_object('refused', 'token_ended', 'field', task_field,
    'event', coalesce(ending.body::json, json_build_object('action', 'lapse', 'cause', task.failure_cause)));
end $$;

-- Null while the lease is live, or else the refusal that says why it is not.
create or replace function slateplane.lease_ending(lease jsonb, moment timestamptz) returns json
language plpgsql stable as $$
declare
  target bigint;
  is_live boolean;
begin
  select key, (select slateplane.is_live_lease(task, (lease->'version')::bigint, moment) from slateplane.tasks task
               where record_key = key and field = lease->>'field')
  into target, is_live from slateplane.records
  where class_key = (lease->'class')::int and id = lease->>'id' and state = 'live' and (expires_at <= moment) is not true;
  if is_live then return null; end if;
  return slateplane.cause_of_ending(target, lease->>'field', (lease->'version')::bigint, moment);
end $$;

create or replace function slateplane.is_leased_record(lease jsonb, wanted_class int, wanted_id text) returns boolean
language sql immutable as $$
  select ((lease->'class')::int = wanted_class and lease->>'id' = wanted_id) is true
$$;

-- Whether the live record of an id is a child of the token's.
create or replace function slateplane.is_child_of_leased(lease jsonb, wanted_class int, wanted_id text) returns boolean
language plpgsql stable as $$
declare
  own bigint := (select key from slateplane.records
                 where class_key = (lease->'class')::int and id = lease->>'id' and state = 'live');
begin
  return (own = (select parent_key from slateplane.children where record_key = (
    select key from slateplane.records where class_key = wanted_class and id = wanted_id and state = 'live'))) is true;
end $$;

-- Null if a token may make a read, or else the refusal. A read that names a class must name its record or a child.
create or replace function slateplane.refuse_token_read(call jsonb, lease jsonb) returns text language sql stable as $$
  select coalesce(slateplane.lease_ending(lease, statement_timestamp())::text,
    case when call ? 'class' and not slateplane.is_leased_record(lease, (call->'class')::int, call->>'id')
          and not slateplane.is_child_of_leased(lease, (call->'class')::int, call->>'id') then '{"refused":"missing"}' end)
$$;

-- Null if a token may make its children, or else the refusal. They must charge counters that the tree's root holds, or
-- each would bring a budget of its own. They may depend only on each other.
create or replace function slateplane.check_family(call slateplane.call) returns json language plpgsql stable as $$
declare
  root bigint := coalesce((select root_key from slateplane.children where record_key = call.record_key), call.record_key);
begin
  return coalesce(
    (select json_build_object('refused', 'other_budget', 'path', counter->'path')
     from jsonb_array_elements(call.family->'counters') counter
     where slateplane.counter_rule(call.class, counter->>'slot') is null
       or (slateplane.holder_of(call.record_key, counter->>'slot')).key <> root limit 1),
    (select json_build_object('refused', 'other_family', 'path', sibling->'path')
     from jsonb_array_elements(call.family->'siblings') sibling
     where not slateplane.is_child_of_leased(call.proof::jsonb->'lease', (sibling->'class')::int, sibling->>'id') limit 1));
end $$;

-- Refuses the changes of tokens whose leases have ended. Their records are locked, so no lease ends before the commit.
create or replace function slateplane.check_lease_tokens(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql stable as $$
declare
  call slateplane.call;
  refusal json;
  refused slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    continue when (call.proof::jsonb ? 'lease') is not true;
    refusal := slateplane.lease_ending(call.proof::jsonb->'lease', moment);
    if refusal is null and call.family is not null then refusal := slateplane.check_family(call); end if;
    continue when refusal is null;
    refused := refused || slateplane.outcome_of(call.place, 'token_refused', reply => refusal::text);
  end loop;
  return refused;
end $$;

-- The rows for the tokens of a claim, or of its retry. The gateway has made one for each lease that it might get.
create or replace function slateplane.tokens_of(call slateplane.call, outcome slateplane.outcome)
returns slateplane.lease_tokens[] language plpgsql as $$
declare
  task slateplane.tasks;
  tokens slateplane.lease_tokens[] := '{}';
begin
  for i in 1 .. coalesce(cardinality(outcome.claims), 1) loop
    task := case when outcome.claims is null then outcome.task else outcome.claims[i].task end;
    tokens := tokens || row(call.token_hashes[i], task.record_key, task.version, clock_timestamp() + interval '24 hours',
      call.claimer::jsonb ? 'expiresAt', call.claimer)::slateplane.lease_tokens;
  end loop;
  return tokens;
end $$;

-- Stores the tokens that a round's claims have given out. A claimer whose credential expires brings a newer one with
-- each renewal, and the lease's tokens then last as long as that one.
create or replace function slateplane.keep_lease_tokens(calls slateplane.call[], outcomes slateplane.outcome[])
returns void language plpgsql as $$
declare
  call slateplane.call;
  outcome slateplane.outcome;
  tokens slateplane.lease_tokens[] := '{}';
begin
  foreach outcome in array outcomes loop
    call := calls[outcome.place];
    if call.token_hashes is not null then
      tokens := tokens || slateplane.tokens_of(call, outcome);
    elsif outcome.code = 'ok' then
      update slateplane.lease_tokens set claimer = call.claimer
      where version = (outcome.task).version and is_renewable and record_key = (outcome.task).record_key
        and claimer <> call.claimer;
    end if;
  end loop;
  if cardinality(tokens) > 0 then insert into slateplane.lease_tokens select * from unnest(tokens); end if;
end $$;

-- A token's task. It is found by the claim's event, since it may have been renamed.
create or replace function slateplane.task_of_token(token slateplane.lease_tokens) returns slateplane.tasks
language plpgsql stable as $$
begin
  return (select task from slateplane.tasks task where record_key = token.record_key
            and (version = token.version or (slateplane.task_event(task, token.version)).version is not null) limit 1);
end $$;

-- The names of the roles that hold on the live record of an id.
create or replace function slateplane.roles_on_id(call jsonb) returns text language sql stable as $$
  select slateplane.roles_on(key, call->'grants')::text from slateplane.records
  where class_key = (call->'class')::int and id = call->>'id' and state = 'live'
$$;

-- What a gateway must know of a token that it has not seen, or null if there is none. It has no "lease" if the record
-- or its task is gone.
create or replace function slateplane.find_lease_token(wanted text) returns json language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select json_build_object('claimer', claimer::json, 'standing', slateplane.claimer_standing(claimer::jsonb),
      'lease', (
        select json_build_object('classKey', task.class_key, 'id', id, 'field', task.field, 'version', token.version,
          'className', (select name from slateplane.classes where key = task.class_key))
        from slateplane.records, slateplane.task_of_token(token) task
        where key = token.record_key and state || '' = 'live' and task.field is not null))
    from slateplane.lease_tokens token where hash = wanted);
end $$;

-- Deletes one batch of tokens that are a day old, unless the lease is live or its task has changed in the last hour.
-- Until then a holder is told why its lease has ended. True if there may be more.
create or replace function slateplane.sweep_lease_tokens() returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  batch constant int := 1000;
  due text[] := array(
    select hash from slateplane.lease_tokens where review_at <= statement_timestamp()
    order by review_at limit batch for update skip locked);
begin
  delete from slateplane.lease_tokens token where hash = any(due) and (
    select case when task.version = token.version then task.owner is not null
                else (slateplane.task_event(task, task.version)).at > statement_timestamp() - interval '1 hour' end
    from slateplane.task_of_token(token) task) is not true;
  update slateplane.lease_tokens set review_at = statement_timestamp() + interval '1 hour' where hash = any(due);
  return cardinality(due) = batch;
end $$;
