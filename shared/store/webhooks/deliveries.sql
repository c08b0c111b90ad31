-- The key "notify". A webhook is a row from the commit that causes it until its endpoint has accepted it.

-- Whether only its "when" holds a task back, so that a person is needed.
create or replace function slateplane.is_gated(task slateplane.tasks, rule slateplane.task_rules) returns boolean
language plpgsql stable as $$
begin
  if task.stopped is distinct from 'blocked' then return false; end if;
  rule.conditions := null;
  return not slateplane.is_blocked(task, rule);
end $$;

-- For a saved change to a task of a locked record. "before" is all null for a new task.
create or replace function slateplane.add_deliveries(before slateplane.tasks, task slateplane.tasks) returns void
language plpgsql as $$
declare
  entered text := slateplane.stage_of(task);
  record_id text;
begin
  -- A task that was in its state before its class had "notify" has not entered it.
  if before.field is not null and entered = slateplane.stage_of(before) and before.is_gated is distinct from not task.is_gated then
    return;
  end if;
  record_id := (select id from slateplane.records where key = task.record_key);
  -- The rules of one change may take a task through these two on the way, and nobody could have seen it there.
  delete from slateplane.deliveries
  where xact = pg_current_xact_id() and id = record_id and class_key + 0 = task.class_key and field = task.field
    and state in ('ready', 'blocked');
  if entered = 'blocked' and not task.is_gated then return; end if;
  insert into slateplane.deliveries (class_key, upstream, path, id, field, state, at, xact, due_at)
  select distinct task.class_key, entry->>'upstream', entry->>'path', record_id, task.field, entered, moment,
    pg_current_xact_id(), moment
  from clock_timestamp() moment, jsonb_array_elements((slateplane.rule_of(task)).notify) entry
  where entry->'states' ? entered;
end $$;

-- Each endpoint of each class, as a line of its own.
create or replace function slateplane.endpoints() returns table (class_key int, upstream text, path text)
language sql stable as $$
  select distinct class_key, entry->>'upstream', entry->>'path'
  from slateplane.task_rules, jsonb_array_elements(notify) entry
$$;

-- Hands out what is due for these upstreams: for each endpoint up to "most", less what the caller has under way there.
-- If the caller dies, they fall due again after "hold_seconds".
create or replace function slateplane.take_deliveries(given jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  taken text;
begin
  with held as (
    update slateplane.deliveries
    set attempts = attempts + 1, due_at = clock_timestamp() + make_interval(secs => (given->'hold_seconds')::float8)
    where key = any(array(
      select due.key from slateplane.endpoints() endpoint, lateral (
        select key from slateplane.deliveries
        where class_key = endpoint.class_key and upstream = endpoint.upstream and path = endpoint.path
          and due_at <= statement_timestamp()
        order by due_at
        limit (given->'most')::int
          - coalesce((given->'under_way'->concat_ws(' ', endpoint.class_key, endpoint.upstream, endpoint.path))::int, 0)
        for update skip locked) due
      where given->'upstreams' ? endpoint.upstream))
    returning *)
  select json_agg(json_build_object(
    'key', key, 'endpoint', concat_ws(' ', class_key, upstream, path), 'upstream', upstream, 'path', path, 'id', id,
    'task', field, 'state', state, 'at', at, 'attempts', attempts,
    'class', (select json_build_object('name', name, 'namespace', namespace) from slateplane.classes where key = class_key)))
  into taken from held;
  return coalesce(taken, '[]');
end $$;

-- Without "retry_seconds", it was accepted.
create or replace function slateplane.settle_delivery(given jsonb) returns text language plpgsql as $$
begin
  if given ? 'retry_seconds' then
    update slateplane.deliveries set due_at = clock_timestamp() + make_interval(secs => (given->'retry_seconds')::float8)
    where key = (given->>'key')::uuid;
  else
    delete from slateplane.deliveries where key = (given->>'key')::uuid;
  end if;
  return 'true';
end $$;

-- Gives up one batch of those that are a week old, and says how many.
create or replace function slateplane.sweep_deliveries(batch int) returns int language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  removed int;
begin
  delete from slateplane.deliveries where key = any(array(
    select key from slateplane.deliveries where at < statement_timestamp() - interval '7 days'
    order by at limit batch for update skip locked));
  get diagnostics removed = row_count;
  return removed;
end $$;

-- For each endpoint: how many wait, up to 10,000, and for how long the oldest of those has.
create or replace function slateplane.delivery_backlogs() returns text language sql stable as $$
  select coalesce(json_agg(json_build_object(
    'class', (select name from slateplane.classes where key = endpoint.class_key),
    'upstream', endpoint.upstream, 'path', endpoint.path, 'pending', pending, 'age_seconds', coalesce(age, 0))), '[]')
  from slateplane.endpoints() endpoint, lateral (
    select count(*) as pending, extract(epoch from now() - min(at)) as age from (
      select at from slateplane.deliveries
      where class_key = endpoint.class_key and upstream = endpoint.upstream and path = endpoint.path
      order by due_at desc limit 10000) waiting) backlog
  where (select deleted_at is null from slateplane.classes where key = endpoint.class_key)
$$;
