-- Which records an edit of their class would touch. planEdit, in TypeScript, lists the effects to look for.

create or replace function slateplane.value_fits(value jsonb, wanted_type text, members jsonb) returns boolean
language plpgsql immutable as $$
begin
  if wanted_type = 'time' then
    return slateplane.instant_of(value) is not null and (members is null
      or slateplane.instant_of(value) in (select slateplane.instant_of(jsonb_array_elements(members))));
  end if;
  return case when jsonb_typeof(value) <> replace(wanted_type, 'integer', 'number') then false
              when members is not null then value in (select jsonb_array_elements(members))
              when wanted_type = 'integer' then value::numeric % 1 = 0
              else true end;
end $$;

-- The digest that a stored value needs once its field is of the type time, or of another. Null if it has it already.
create or replace function slateplane.retyped_digest(stored slateplane.slots, is_time boolean) returns text
language plpgsql stable as $$
begin
  if starts_with(coalesce(stored.digest, stored.archived_digest), '@') is distinct from not is_time then return null; end if;
  -- A time is short and needs no escapes, so as a string its digest is its JSON.
  return case when is_time then '@' || slateplane.microseconds_of(stored.body::jsonb->'value')
              else (stored.body::jsonb->'value')::text end;
end $$;

create or replace function slateplane.records_with_task_in(targets bigint[], task_field text, states text[])
returns setof bigint language plpgsql stable as $$
begin
  return query select target from unnest(targets) target
  where (select slateplane.task_state(task) = any(states) from slateplane.tasks task
         where record_key = target and field = task_field);
end $$;

-- Those of the records that have a value, an entry or a task's history in the slot.
create or replace function slateplane.records_with_data(targets bigint[], wanted_slot text) returns setof bigint
language plpgsql stable as $$
begin
  if starts_with(wanted_slot, 'task:') then
    return query select record_key from unnest(targets) target, lateral (
      select * from slateplane.tasks where record_key = target and field = substr(wanted_slot, 6) limit 1) task
    where version > 0;
  else
    return query select record_key from unnest(targets) target, lateral (
      select * from slateplane.slots where record_key = target and slot = wanted_slot limit 1) stored
    where starts_with(slot, 'append:') or coalesce(digest, archived_digest) is not null;
  end if;
end $$;

create or replace function slateplane.records_without_task(targets bigint[], task_field text) returns setof bigint
language sql stable as $$
  select target from unnest(targets) target
  where (select true from slateplane.tasks where record_key = target and field = task_field) is null
$$;

create or replace function slateplane.records_with_effect(effect jsonb, live bigint[], archived bigint[])
returns setof bigint language plpgsql stable as $$
declare
  wanted_slot text := effect->>'slot';
  moment timestamptz := clock_timestamp();
begin
  case effect->>'kind'
    when 'taskOpened', 'taskMarkedDone' then
      return query select * from slateplane.records_without_task(live, effect->>'field');
    when 'hidden', 'shownAgain', 'overwritten', 'renamed' then
      return query select * from slateplane.records_with_data(live || archived, wanted_slot);
    when 'misfit' then
      return query select target from slateplane.records_with_data(live || archived, wanted_slot) target
      where not (
        select case when body::jsonb ? 'file' then effect->>'type' = 'file'
                    else slateplane.value_fits(body::jsonb->'value', effect->>'type', effect->'enum') end
        from slateplane.slots where record_key = target and slot = wanted_slot);
    when 'unset' then
      return query select target from slateplane.records_with_data(live, wanted_slot) target
      where exists (select from jsonb_array_elements_text(effect->'reliedSlots') relied_slot
                    where slateplane.is_older_than(target, wanted_slot, relied_slot));
    when 'comparedAsTime', 'comparedAsWritten' then
      return query select target from unnest(live || archived) target
      where (select slateplane.retyped_digest(stored, effect->>'kind' = 'comparedAsTime') from slateplane.slots stored
             where record_key = target and slot = wanted_slot) is not null;
    when 'neverSet' then
      return query select unnest(live) except select * from slateplane.records_with_data(live, wanted_slot);
    when 'noLongerShared', 'nowShared', 'atMaximum' then
      return query select target from unnest(live) target where slateplane.has_counter_effect(effect, target);
    when 'pastDeadline' then
      return query select target
      from slateplane.records_with_task_in(live, effect->>'task', '{ready,held,blocked,delayed}') target
      where (select slateplane.instant_of(body::jsonb->'value') from slateplane.slots
             where record_key = target and slot = wanted_slot) <= moment;
    when 'leaseEnded' then
      return query select target from slateplane.records_with_task_in(live, effect->>'task', '{held}') target
      where not slateplane.is_selected(target, effect->'conditions');
    when 'gateOpened' then
      return query select target from slateplane.records_with_task_in(live, effect->>'task', '{blocked,waiting}') target
      where slateplane.is_selected(target, effect->'conditions')
        and not slateplane.is_selected(target, effect->'formerConditions');
    when 'expiryMoved' then
      return query select unnest(live);
    when 'expired' then
      return query select key from slateplane.records stored
      where key = any(live)
        and case when created_at + make_interval(secs => (effect->'lifetime'->'seconds')::float8) <= moment
                 then slateplane.expiry_under(stored, effect->'lifetime') <= moment end;
    when 'archiveDeleted' then
      return query select key from slateplane.records
      where key = any(archived)
        and expires_at + make_interval(secs => (effect->'keepSeconds')::float8) <= moment
        and (expires_at + make_interval(secs => (effect->'formerKeepSeconds')::float8) <= moment) is not true;
  end case;
end $$;

-- For each effect, in order: how many of these records it touches, and the first ids.
create or replace function slateplane.count_effects(effects jsonb, targets bigint[], most_ids int)
returns table (records int, ids json) language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  moment timestamptz := clock_timestamp();
  live bigint[];
  archived bigint[];
  effect jsonb;
  touched bigint[];
begin
  -- A record that has expired is in the archive, or is gone, before the sweep has got to it.
  select array_agg(key) filter (where is_live), array_agg(key) filter (where not is_live and is_kept)
  into live, archived from (
    select key, state = 'live' and (expires_at <= moment) is not true as is_live,
      state = 'archived' or state = 'live'
        and (archives or (select archives from slateplane.classes where key = class_key)) as is_kept
    from slateplane.records where key = any(targets)) states;
  for effect in select jsonb_array_elements(effects) loop
    touched := array(select * from slateplane.records_with_effect(effect, live, archived) order by 1);
    records := cardinality(touched);
    ids := to_json(array(select id from slateplane.records where key = any(touched[:most_ids]) order by key));
    return next;
  end loop;
end $$;
