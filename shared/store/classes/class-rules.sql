-- The keys of a class that the database enforces itself, and how they reach its records.

-- Those keys of a spec, or null if it has none.
create or replace function slateplane.rules_definition(spec jsonb) returns jsonb
language sql immutable as $$
  select nullif(jsonb_strip_nulls(jsonb_build_object(
    'tasks', (
      select jsonb_agg(jsonb_build_object(
        'field', field->'name',
        'priority_slot', 'value:' || (field->>'priorityBy'),
        'depends_slot', 'value:' || (field->>'dependsOn'),
        'after', coalesce(field->'after', '[]'),
        'max_attempts', field->'maxAttempts',
        'backoff_seconds', field->'backoffSeconds',
        'group_slot', 'value:' || (field->>'groupBy'),
        'limits', field->'limits',
        'group_limits', field->'groupLimits',
        'not_before_slot', 'value:' || (field->>'notBeforeBy'),
        'deadline_slot', 'value:' || (field->>'deadlineBy'),
        'timeout_seconds', field->'timeoutSeconds',
        'budget_slots', (
          select jsonb_agg(distinct 'value:' || (one->>'counter')) from jsonb_array_elements(field->'upstreams') one),
        'notify', (
          select jsonb_agg(entry) from jsonb_array_elements(spec->'notify') entry where entry->'task' = field->'name'),
        'conditions', (
          select jsonb_agg(jsonb_build_object('slot', 'value:' || (one->>'field'), 'values', one->'values'))
          from jsonb_array_elements(field->'when') one)))
      from jsonb_array_elements(spec->'fields') field
      where field ?| array['priorityBy', 'dependsOn', 'after', 'maxAttempts', 'backoffSeconds', 'groupBy', 'limits',
                           'notBeforeBy', 'deadlineBy', 'timeoutSeconds', 'when', 'upstreams']
         or spec->'notify' @> jsonb_build_array(jsonb_build_object('task', field->'name'))),
    'values', (
      select jsonb_agg(jsonb_build_object(
        'slot', 'value:' || (field->>'name'),
        'relied_slot', case when relied->>'mode' = 'append' then 'append:' else 'value:' end || name)
        order by field->>'name', name)
      from jsonb_array_elements(spec->'fields') field
        cross join jsonb_array_elements_text(field->'reliesOn') name
        join jsonb_array_elements(spec->'fields') relied on relied->>'name' = name),
    'counters', (
      select jsonb_object_agg('value:' || (field->>'name'),
        jsonb_build_object('max', field->'max', 'max_slot', 'value:' || (field->>'maxBy')))
      from jsonb_array_elements(spec->'fields') field where field->>'mode' = 'counter'),
    'files', (
      select jsonb_agg('value:' || (field->>'name') order by field->>'name')
      from jsonb_array_elements(spec->'fields') field where field->>'type' = 'file'),
    'idle_seconds', case when spec->'ttl'->>'from' = 'lastChange' then spec->'ttl'->'seconds' end,
    'keep_archive_seconds', spec->'ttl'->'keepArchiveSeconds')), '{}')
$$;

-- A trigger, so that the rules follow the spec in the same commit, whoever stores it.
create or replace function slateplane.class_saved() returns trigger language plpgsql as $$
declare
  wanted jsonb := slateplane.rules_definition(new.spec::jsonb);
  stored jsonb := (select definition from slateplane.class_rules where class_key = new.key);
  -- These are no reason for fill_queues to visit the records.
  unqueued text[] := array['counters', 'files', 'idle_seconds', 'keep_archive_seconds'];
begin
  if wanted is not distinct from stored then return null; end if;
  perform slateplane.lock_class(new.key);
  insert into slateplane.class_rules (class_key, definition, idle_seconds, keep_archive_seconds)
  values (new.key, wanted, (wanted->'idle_seconds')::float8, (wanted->'keep_archive_seconds')::float8)
  on conflict (class_key) do update
  set definition = excluded.definition, idle_seconds = excluded.idle_seconds,
      keep_archive_seconds = excluded.keep_archive_seconds;

  delete from slateplane.task_rules where class_key = new.key;
  insert into slateplane.task_rules
  select (jsonb_populate_record(null::slateplane.task_rules, task || jsonb_build_object('class_key', new.key))).*
  from jsonb_array_elements(wanted->'tasks') task;
  delete from slateplane.value_rules where class_key = new.key;
  insert into slateplane.value_rules (class_key, relied_slot, slot)
  select new.key, relied_slot, slot
  from jsonb_populate_recordset(null::slateplane.value_rules, wanted->'values');

  delete from slateplane.deliveries
  where class_key = new.key and (class_key, upstream, path) not in (select * from slateplane.endpoints());

  if tg_op = 'UPDATE' and coalesce(wanted, '{}') - unqueued <> coalesce(stored, '{}') - unqueued then
    update slateplane.classes set unqueued_after = 0 where key = new.key;
  end if;
  return null;
end $$;

create or replace trigger class_saved after insert or update of spec on slateplane.classes
for each row execute function slateplane.class_saved();

-- Applies a class's edit to one slice of its older records. False when none is left.
create or replace function slateplane.fill_queues(wanted_class int) returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  deadline timestamptz;
  after_key bigint;
  older slateplane.records;
begin
  select unqueued_after into after_key from slateplane.classes
  where key = wanted_class and unqueued_after is not null for no key update;
  if not found then return false; end if;
  -- First the follow-ups that the slice before has left.
  if slateplane.do_follow_ups(
    array(select key from slateplane.follow_ups where class_key = wanted_class and kind = 'task' limit 500),
    slateplane.end_of_slice()) then
    return true;
  end if;

  deadline := slateplane.end_of_slice();
  -- No index has a class's records by key, so this passes over those of other classes.
  for older in select * from slateplane.records where key > after_key order by key limit 5000 loop
    continue when older.class_key <> wanted_class or older.state <> 'live';
    if not slateplane.try_apply_edit(older.key) then
      perform slateplane.add_follow_up('record', older.key, null);
    end if;
    exit when clock_timestamp() > deadline;
  end loop;
  update slateplane.classes set unqueued_after = older.key where key = wanted_class;
  return older.key is not null;
end $$;
