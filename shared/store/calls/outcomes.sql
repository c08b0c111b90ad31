-- An outcome is a row with a code. This file turns it into JSON, which outcome.ts reads. The refusals that changes
-- share with reads, of a lease token or a limited role, come to it as JSON already.
--
--   ok        the change was made, and its answer is kept for a retry
--   replayed  a retry: "reply" is the first answer, or "claims" are those of its leases that are still live
--   nothing   there was nothing to do
--   no_work   nothing to claim: "at" is when time alone may change that
--   held_back the same, because of a limit or a pause
--   deferred  not made: the gateway sends it again
--
-- Any other code is a refusal, and nothing was changed.

create or replace function slateplane.outcome_of(
  place int, code text, record_key bigint default null, at timestamptz default null, versions bigint[] default null,
  task slateplane.tasks default null, claims slateplane.claim[] default null, stale slateplane.premise[] default null,
  names text[] default null, dependencies slateplane.new_dependencies default null, reply text default null
) returns slateplane.outcome language sql immutable as $$
  select row(place, code, record_key, at, versions, task, claims, stale, names, dependencies, reply, null)
    ::slateplane.outcome
$$;

-- The same code for each call. "tasks" are in the order of the calls.
create or replace function slateplane.outcomes_of(
  calls slateplane.call[], code text, tasks slateplane.tasks[] default null
) returns slateplane.outcome[] language plpgsql immutable as $$
declare
  outcomes slateplane.outcome[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    outcomes := outcomes || slateplane.outcome_of(calls[i].place, code, calls[i].record_key, task => tasks[i]);
  end loop;
  return outcomes;
end $$;

-- "more" is further members of the object, each with a comma after it. A holder times its lease by its own clock, so it
-- is told when a timeout or a deadline cuts that short.
create or replace function slateplane.lease_json(id text, task slateplane.tasks, more text default null)
returns text language sql as $$
  select concat('{', more, '"id":', to_json(id), ',"owner":', coalesce(to_json(task.owner), 'null'),
    ',"expires_at":', coalesce(to_json(task.lease_until), 'null'), ',"version":', task.version,
    case when task.lease_until < task.asked_until then
      ',"ends_in_seconds":' || greatest(0, extract(epoch from task.lease_until - clock_timestamp()))::text end, '}')
$$;

-- One lease, or a list of them.
create or replace function slateplane.claims_json(claims slateplane.claim[], is_list boolean, with_records boolean)
returns text language plpgsql stable as $$
declare
  claim slateplane.claim;
  leases text[] := '{}';
begin
  foreach claim in array claims loop
    leases := leases
      || slateplane.lease_json(claim.id, claim.task, case when with_records then concat(
        '"record":' || claim.record || ',',
        '"traceparent":"' || claim.traceparent || '",',
        '"ready_seconds":' || date_part('epoch', (claim.task).claimed_at - (claim.task).ready_at)::text || ',',
        case when (claim.task).step_bytes is not null then '"steps":' || slateplane.steps_json(claim.task) || ',' end) end);
  end loop;
  return case when is_list then '[' || array_to_string(leases, ',') || ']' else leases[1] end;
end $$;

-- What a call that succeeded is told, or null if it was refused. Stored replies hold this, so a later release must
-- still read it.
create or replace function slateplane.answer_json(call slateplane.call, outcome slateplane.outcome) returns text
language plpgsql stable as $$
begin
  if outcome.code = 'nothing' then return 'null'; end if;
  if outcome.code in ('no_work', 'held_back') then
    return json_build_object('held_back', outcome.code = 'held_back',
      'retry_in_ms', ceil(extract(epoch from outcome.at - clock_timestamp()) * 1000));
  end if;
  if outcome.code not in ('ok', 'replayed') then return null; end if;
  if outcome.claims is not null then
    return slateplane.claims_json(
      outcome.claims, coalesce(starts_with(outcome.reply, '['), call.most is not null), with_records => true);
  end if;
  if outcome.code = 'replayed' then return outcome.reply; end if;
  case call.routine
    when 'open_upstream_calls' then
      return outcome.reply;
    when 'create_children' then
      return call.event;
    when 'write_records', 'save_steps' then
      return concat('{"versions":', to_json(outcome.versions), ',"at":', to_json(outcome.at), '}');
    when 'release_tasks' then
      return slateplane.lease_json(call.id, outcome.task, '"versions":' || to_json(outcome.versions) || ',');
    when 'renew_leases', 'manage_tasks' then
      return slateplane.lease_json(call.id, outcome.task);
    when 'create_records', 'get_record' then
      return slateplane.record_json(call.content, outcome.record_key);
    when 'delete_records', 'delete_archives', 'pause_queues', 'remember_request' then
      return 'true';
  end case;
end $$;

-- Rows of [slot, version, present value]. The values are told as far as there is room.
create or replace function slateplane.stale_json(target bigint, stale slateplane.premise[], room int) returns json
language plpgsql stable as $$
declare
  premise slateplane.premise;
  content text;
  stale_rows json[] := '{}';
begin
  foreach premise in array stale loop
    select body into content from slateplane.events
    where record_key = target and slot = premise.slot and version = premise.version and octet_length(body) < room;
    room := room - coalesce(octet_length(content), 0);
    stale_rows := stale_rows || json_build_array(premise.slot, premise.version, content::json);
  end loop;
  return to_json(stale_rows);
end $$;

create or replace function slateplane.refusal_json(call slateplane.call, outcome slateplane.outcome) returns text
language plpgsql stable as $$
declare
  task slateplane.tasks := outcome.task;
begin
  if outcome.child is not null then
    return slateplane.refusal_json(call, jsonb_populate_record(outcome, '{"child":null}'))::jsonb
      || jsonb_build_object('child', outcome.child - 1);
  end if;
  case outcome.code
    when 'conflict' then
      return json_build_object('refused', outcome.code,
        'stale', slateplane.stale_json(outcome.record_key, outcome.stale, coalesce(call.room, 5000000)));
    when 'lease_lost' then
      task := slateplane.task_at(task, slateplane.rule_of(task), clock_timestamp());
      return json_build_object('refused', outcome.code, 'field', outcome.names[1],
        'cancellation', case when task.stopped = 'cancelled' then slateplane.last_error_json(task) end,
        'cause', case when task.lapsed_owner = call.owner or task.stopped = 'failed' then task.failure_cause end,
        'is_blocked', task.stopped = 'blocked', 'is_waiting', task.stopped = 'waiting');
    when 'token_refused' then
      return outcome.reply;
    when 'held' then
      return json_build_object('refused', outcome.code, 'field', task.field,
        'lease', slateplane.lease_json(call.id, task)::json);
    when 'done' then
      return json_build_object('refused', outcome.code, 'version', task.version);
    when 'failed', 'cancelled' then
      return json_build_object('refused', 'closed', 'state', outcome.code, 'version', task.version,
        'cause', task.failure_cause);
    when 'past_deadline' then
      return json_build_object('refused', outcome.code, 'field', task.field);
    when 'too_early' then
      return json_build_object('refused', outcome.code, 'available_at', task.not_before);
    when 'blocked' then
      return json_build_object('refused', outcome.code, 'field', task.field,
        'waiting_for', slateplane.mask_blockers(
          slateplane.waiting_for(task, slateplane.rule_of(task))::jsonb, task.class_key, task.field, call.grants));
    when 'not_inherited' then
      return json_build_object('refused', outcome.code, 'slot', outcome.names[1]);
    when 'checkpoints', 'unapproved' then
      return json_build_object('refused', outcome.code, 'missing', outcome.names);
    when 'limit_reached' then
      return json_build_object('refused', outcome.code, 'slot', outcome.names[1], 'value', outcome.names[2]::numeric,
        'max', outcome.names[3]::bigint);
    when 'locked' then
      return json_build_object('refused', outcome.code, 'holder', (
        select json_build_object('class', class_key, 'id', id) from slateplane.records where key = outcome.record_key));
    when 'other_roles' then
      return slateplane.refuse_other_roles(outcome.record_key, call.grants, call.assumed_roles);
    when 'unseen_dependency' then
      return json_build_object('refused', outcome.code, 'path', (outcome.dependencies).path, 'id', outcome.names[1]);
    when 'circle' then
      return json_build_object('refused', outcome.code, 'slot', (outcome.dependencies).slot,
        'path', (outcome.dependencies).path, 'circle', outcome.names);
    else
      return json_build_object('refused', outcome.code);
  end case;
end $$;

-- {"ok": answer} or {"refused": code, ...}.
create or replace function slateplane.outcome_json(call slateplane.call, outcome slateplane.outcome, answer text)
returns text language sql stable as $$
  select case when answer is null then slateplane.refusal_json(call, outcome)
    else concat('{"ok":', answer,
      case when slateplane.has_left_follow_ups(call.class, call.id) then ',"has_follow_ups":true' end,
      case when call.routine = 'release_tasks' then
        ',"held_seconds":' || date_part('epoch', outcome.at - (outcome.task).claimed_at)::text end, '}') end
$$;

create or replace function slateplane.results_json(results text[]) returns text language sql stable as $$
  select '[' || array_to_string(results, ',', 'null') || ']'
$$;
