-- Making a task's children, and listing them.

-- A child's creation with its parent's immutable values, which child.slots names. "clash" is a slot for which it gives
-- another value, or whose enum, in child.filters, lacks the parent's.
create or replace function slateplane.with_inherited(
  child slateplane.call, parent_key bigint, out call slateplane.call, out clash text
) language plpgsql stable as $$
declare
  inherited slateplane.slots;
  given slateplane.write;
begin
  call := child;
  for inherited in
    select own.* from unnest(child.slots) wanted,
      lateral (select * from slateplane.slots where record_key = parent_key and slot = wanted limit 1) own
    where own.digest is not null
  loop
    select * into given from unnest(child.writes) where slot = inherited.slot;
    if (given.slot is not null and given.digest is distinct from inherited.digest)
      or not (child.filters->inherited.slot ? inherited.digest) then
      clash := inherited.slot;
      return;
    end if;
    continue when given.slot is not null;
    call.writes := call.writes || row(inherited.slot,
      concat(left((child.event::jsonb || '{"action":"write"}')::text, -1), ',"value":', inherited.body::json->'value', '}'),
      inherited.digest, null)::slateplane.write;
  end loop;
end $$;

-- Links new records to their parent, before they have values or tasks.
create or replace function slateplane.link_children(created slateplane.call[]) returns void language plpgsql as $$
begin
  insert into slateplane.children (record_key, class_key, field, parent_key, parent_field, name, position, root_key, depth)
  select record_key, class, field, (link).parent_key, (link).parent_field, (link).name, place - 1, (link).root_key, (link).depth
  from unnest(created);
end $$;

-- Counts new records toward their tree. Null if it has room for them, or else the refusal's code.
create or replace function slateplane.grow_tree(link slateplane.children, added int) returns text language plpgsql as $$
declare
  grown int;
begin
  if link.depth >= 16 then return 'tree_too_deep'; end if;
  if not slateplane.take_turn('tree/' || link.root_key) then return 'locked'; end if;
  insert into slateplane.trees values (link.root_key, added)
  on conflict (root_key) do update set size = trees.size + added returning size into grown;
  return case when grown >= 100000 then 'tree_too_large' end;
end $$;

-- Sends the children down the path of any creation. Gives the first refusal, in the place of its child.
create or replace function slateplane.run_creations(call slateplane.call, link slateplane.children)
returns slateplane.outcome language plpgsql as $$
declare
  children slateplane.call[] := slateplane.decode_calls(call.children);
  child slateplane.call;
  inheriting record;
  round slateplane.call[] := '{}';
  outcome slateplane.outcome;
begin
  call.traceparent := slateplane.traceparent_within(call);
  foreach child in array children loop
    inheriting := slateplane.with_inherited(child, call.record_key);
    if inheriting.clash is not null then
      return slateplane.outcome_of(child.place, 'not_inherited', names => array[inheriting.clash]);
    end if;
    child := inheriting.call;
    child.link := link;
    child.traceparent := call.traceparent;
    child.owner := call.owner;
    child.rules := call.rules;
    child.may_wait := call.may_wait;
    round := round || child;
    continue when children[child.place + 1].round = child.round;
    foreach outcome in array slateplane.run_round(round) loop
      if outcome.code <> 'ok' then return outcome; end if;
    end loop;
    round := '{}';
  end loop;
  return null;
end $$;

-- All of one call's children or none. call.event is the step that holds their ids.
create or replace function slateplane.create_children_of(call slateplane.call, moment timestamptz)
returns slateplane.outcome language plpgsql as $$
declare
  task slateplane.tasks := (slateplane.tasks_of(array[call], moment))[1];
  refusal slateplane.outcome := slateplane.refuse_step(call, task, call.event);
  link slateplane.children;
  code text;
begin
  if refusal.code is not null then return refusal; end if;
  select root_key, depth + 1 into link.root_key, link.depth from slateplane.children where record_key = call.record_key;
  link.root_key := coalesce(link.root_key, call.record_key);
  link.depth := coalesce(link.depth, 1);
  link.parent_key := call.record_key;
  link.parent_field := call.field;
  link.name := call.step;
  task.first_child := coalesce(task.first_child, nextval(pg_get_serial_sequence('slateplane.records', 'key')));
  task.step_bytes := slateplane.bytes_with_step(task, call.step, call.event);
  begin
    -- First, or the new records would take themselves for orphans.
    perform slateplane.save_tasks(array[task]);
    code := slateplane.grow_tree(link, jsonb_array_length(call.children));
    -- Each id that the caller chose takes a lock, and the server has room for only some thousands.
    if code is null and call.most > 64 and not slateplane.lock_name('many ids', call.may_wait is not true) then
      code := 'locked';
    end if;
    refusal := case when code is null then slateplane.run_creations(call, link) else slateplane.outcome_of(null, code) end;
    if refusal.code is not null then raise sqlstate 'SP003'; end if;
  exception when sqlstate 'SP003' then
    refusal.child := refusal.place;
    refusal.place := call.place;
    return refusal;
  end;
  perform slateplane.add_events(array[slateplane.step_event(task, call.step, call.event, moment)]);
  return slateplane.outcome_of(call.place, 'ok', call.record_key);
end $$;

create or replace function slateplane.create_children(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  outcomes slateplane.outcome[] := array(select slateplane.create_children_of(call, moment) from unnest(calls) call);
begin
  perform slateplane.apply_rules(calls);
  return outcomes;
end $$;

-- {class, id, task}, or null for a record that has no parent, none any longer, or one that the caller does not see.
create or replace function slateplane.parent_json(target bigint, grants_by_class jsonb) returns text language plpgsql stable as $$
begin
  return (
    select json_build_object('class', (select name from slateplane.classes where key = parent.class_key),
      'id', parent.id, 'task', parent_field)
    from slateplane.children, lateral (select class_key, id from slateplane.records where key = parent_key limit 1) parent
    where record_key = target and slateplane.sees(parent_key, grants_by_class->parent.class_key::text));
end $$;

-- A limited role lists only the children whose task it may read. One that may hold the parent's task has all ids in
-- its steps, and is told that the others are missing.
create or replace function slateplane.lists_child(call jsonb, link slateplane.children) returns boolean
language sql stable as $$
  select (call->'is_holder')::boolean or slateplane.is_within(link.record_key,
    slateplane.reach_of(call->'classes'->link.class_key::text->'content'->'grants', 'task:' || link.field))
$$;

-- A child's state as the caller is told it. No row for one that it is not told of.
create or replace function slateplane.listed_state(call jsonb, link slateplane.children, moment timestamptz)
returns setof text language sql stable as $$
  select coalesce((
    select case when slateplane.changes_at(task) <= moment then slateplane.task_state(task, moment)
                else slateplane.stage_of(task) end
    from slateplane.tasks task
    where record_key = link.record_key and field = link.field
      and (select state = 'live' and (expires_at <= moment) is not true from slateplane.records where key = link.record_key)
      and (grants is null or slateplane.sees(link.record_key, grants))), 'missing')
  from (select call->'classes'->link.class_key::text->'content'->'grants') reading (grants)
  where call->'classes' ? link.class_key::text and slateplane.lists_child(call, link)
$$;

-- Rows of [class, task, state, count], of all the children that call.name leaves.
create or replace function slateplane.child_counts_json(call jsonb, parent slateplane.tasks) returns json
language plpgsql stable as $$
declare
  moment timestamptz := clock_timestamp();
begin
  return (
    select coalesce(json_agg(counted), '[]') from (
      select json_build_array(class_key, field, state, count(*))
      from slateplane.children link, slateplane.listed_state(call, link, moment) state
      where parent_key = parent.record_key and parent_field = parent.field and record_key > parent.first_child
        and (name = call->>'name') is not false
      group by class_key, field, state) _ (counted));
end $$;

-- The children after call.after, in the order of their making.
create or replace function slateplane.page_of_children(call jsonb, parent slateplane.tasks)
returns setof slateplane.children language plpgsql stable as $$
declare
  after_key bigint := greatest((call->'after')::bigint, parent.first_child);
  most int := (call->'limit')::int + 1;
  moment timestamptz := clock_timestamp();
begin
  if call ? 'state' then
    return query select link.* from slateplane.children link, slateplane.listed_state(call, link, moment) state
      where parent_key = parent.record_key and parent_field = parent.field and record_key > after_key
        and (name = call->>'name') is not false and state = call->>'state'
      order by record_key limit most;
  elsif call ? 'name' then
    return query select * from slateplane.children link
      where name = call->>'name' and parent_key = parent.record_key and parent_field = parent.field and record_key > after_key
        and slateplane.lists_child(call, link)
      order by record_key limit most;
  else
    return query select * from slateplane.children link
      where parent_key = parent.record_key and parent_field = parent.field and record_key > after_key
        and slateplane.lists_child(call, link)
      order by record_key limit most;
  end if;
end $$;

-- call.classes has, by class key, what the caller is to see of a child's record.
create or replace function slateplane.child_json(call jsonb, link slateplane.children) returns text
language plpgsql stable as $$
declare
  reading jsonb := call->'classes'->link.class_key::text;
  child slateplane.records;
begin
  if reading is null then return null; end if;
  select * into child from slateplane.records
  where key = link.record_key and state || '' = 'live' and (expires_at <= clock_timestamp()) is not true
    and slateplane.sees(key, reading->'content'->'grants');
  return concat('{"class":', link.class_key, ',"task":', to_json(link.field), ',"has_ended":', to_json(link.has_ended),
    ',"id":', coalesce(to_json(child.id),
      slateplane.step_body(link.parent_key, link.parent_field, link.name)::json->'value'->link.position),
    case when call ? 'overview' and child.key is not null then ',"overview":' || json_build_object(
      'changed_at', (select at from slateplane.events where record_key = child.key and slot = 'task:' || link.field
                     order by version desc limit 1),
      'parent_tasks', array(select field from slateplane.tasks where record_key = child.key and first_child is not null)) end,
    ',"record":', case when child.key is null then 'null' else slateplane.record_json(reading->'content', child) end, '}');
end $$;

create or replace function slateplane.list_children(call jsonb) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  target slateplane.records := slateplane.find_record(call, call->>'id');
  refusal text := coalesce(slateplane.admit(call), slateplane.refuse_read(call, target.key));
  parent slateplane.tasks;
  link slateplane.children;
  one text;
  page text[] := '{}';
  seen int := 0;
  bytes int := 0;
  last_key bigint;
  has_more boolean := false;
begin
  if refusal is not null then return refusal; end if;
  select * into parent from slateplane.tasks where record_key = target.key and field = call->>'field';
  for link in select * from slateplane.page_of_children(call, parent) where parent.first_child is not null loop
    has_more := seen = (call->'limit')::int or bytes > 1000000;
    exit when has_more;
    one := slateplane.child_json(call, link);
    if one is not null then page := page || one; end if;
    seen := seen + 1;
    bytes := bytes + coalesce(octet_length(one), 0);
    last_key := link.record_key;
  end loop;
  return concat('{"ok":{"children":[', array_to_string(page, ','), '],"next":',
    coalesce(case when has_more then last_key::text end, 'null'),
    case when call ? 'overview' then ',"counts":' || slateplane.child_counts_json(call, parent) end, '}}');
end $$;
