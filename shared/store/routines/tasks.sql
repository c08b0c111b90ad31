-- Revised 2026-12-25T10:06:35.379Z (2e1581c2). "npm run format" writes this line.
create or replace function slateplane.lease_json(record_id text, task slateplane.tasks)
returns text language sql stable as $$
  select json_build_object('id', record_id, 'owner', task.owner, 'expires_at', task.lease_until,
    'version', task.version)::text
$$;

-- The record is locked and the task is free.
create or replace function slateplane.grant_lease(call jsonb, target bigint, record_id text)
returns text language plpgsql as $$
declare
  moment timestamptz := clock_timestamp();
  until timestamptz := moment + make_interval(secs => (call->'seconds')::float8);
  task slateplane.tasks;
begin
  task.version := slateplane.add_event(target, 'task:' || (call->>'field'), call->>'event', moment);
  insert into slateplane.tasks as earlier (record_key, class_key, field, version, owner, lease_until, due_at, attempts)
  values (target, (call->'class')::int, call->>'field', task.version, call->>'owner', until, until, 1)
  on conflict (record_key, field) do update
  set version = excluded.version, owner = excluded.owner, lease_until = until, due_at = until,
      attempts = earlier.attempts + 1
  returning * into task;
  return slateplane.finish_change(call, target, slateplane.lease_json(record_id, task));
end $$;

-- The one place that ends a lease, or that opens a closed task. The caller holds the record's lock.
-- claim-next passes the task over until hidden_until.
create or replace function slateplane.end_lease(
  target bigint, task_field text, event_body text,
  is_done boolean default false, hidden_until timestamptz default null
) returns slateplane.tasks language plpgsql as $$
declare
  task slateplane.tasks;
begin
  task.version := slateplane.add_event(target, 'task:' || task_field, event_body, clock_timestamp());
  update slateplane.tasks
  set version = task.version, owner = null, lease_until = null, due_at = hidden_until, done = is_done
  where record_key = target and field = task_field
  returning * into task;
  return task;
end $$;

-- Null if the caller holds a live lease on the call's task, at the call's version.
create or replace function slateplane.check_holder(call jsonb, target bigint) returns text
language plpgsql as $$
begin
  perform from slateplane.tasks
  where record_key = target and field = call->>'field' and owner = call->>'owner'
    and version = (call->'version')::bigint and lease_until > clock_timestamp();
  if found then return null; end if;
  return json_build_object('refused', 'lease_lost', 'field', call->'field');
end $$;

create or replace function slateplane.claim_task(call jsonb) returns text language plpgsql as $$
declare
  target bigint := slateplane.lock_record(call);
  task slateplane.tasks;
begin
  if target is null then return slateplane.not_locked(call); end if;
  select * into task from slateplane.tasks where record_key = target and field = call->>'field';
  if task.lease_until > clock_timestamp() then
    return '{"refused":"held","lease":' || slateplane.lease_json(call->>'id', task) || '}';
  end if;
  if task.done then return json_build_object('refused', 'done', 'version', task.version); end if;
  return slateplane.grant_lease(call, target, call->>'id');
end $$;

create or replace function slateplane.renew_task(call jsonb) returns text language plpgsql as $$
declare
  target bigint := slateplane.lock_record(call);
  until timestamptz := clock_timestamp() + make_interval(secs => (call->'seconds')::float8);
  refusal text;
  task slateplane.tasks;
begin
  if target is null then return slateplane.not_locked(call); end if;
  refusal := slateplane.check_holder(call, target);
  if refusal is not null then return refusal; end if;
  update slateplane.tasks set lease_until = until, due_at = until
  where record_key = target and field = call->>'field'
  returning * into task;
  return slateplane.finish_change(call, target, slateplane.lease_json(call->>'id', task));
end $$;

create or replace function slateplane.release_task(call jsonb) returns text language plpgsql as $$
declare
  target bigint := slateplane.lock_record(call);
  refusal text;
  task slateplane.tasks;
begin
  if target is null then return slateplane.not_locked(call); end if;
  refusal := slateplane.check_holder(call, target);
  if refusal is not null then return refusal; end if;
  task := slateplane.end_lease(target, call->>'field', call->>'event',
    is_done => (call->'done')::boolean is true,
    hidden_until => clock_timestamp() + make_interval(secs => (call->'seconds')::float8));
  return slateplane.finish_change(call, target, slateplane.lease_json(call->>'id', task));
end $$;

create or replace function slateplane.reopen_task(call jsonb) returns text language plpgsql as $$
declare
  target bigint := slateplane.lock_record(call);
  task slateplane.tasks;
begin
  if target is null then return slateplane.not_locked(call); end if;
  select * into task from slateplane.tasks where record_key = target and field = call->>'field';
  task.version := coalesce(task.version, 0);
  if task.lease_until > clock_timestamp() then
    return '{"refused":"held","lease":' || slateplane.lease_json(call->>'id', task) || '}';
  end if;
  if task.version <> (call->'version')::bigint then
    return json_build_object('refused', 'conflict',
      'stale', json_build_array(json_build_array('task:' || (call->>'field'), task.version, null)));
  end if;
  if task.done is not true then
    -- Already open: nothing changes, so there is no answer to remember.
    task.owner := null;
    task.lease_until := null;
    return '{"ok":' || slateplane.lease_json(call->>'id', task) || '}';
  end if;
  task := slateplane.end_lease(target, call->>'field', call->>'event');
  return slateplane.finish_change(call, target, slateplane.lease_json(call->>'id', task));
end $$;
