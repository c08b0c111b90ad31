-- What a change may ask to hold, whatever its routine. Each check refuses the calls for which it does not.

-- The caller must hold each lease on which its call relies.
create or replace function slateplane.check_fences(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql stable as $$
begin
  return array(
    select slateplane.outcome_of(call.place, 'lease_lost', task => lost.task, names => array[lost.field])
    from unnest(calls) call, lateral (
      select fence.field, held.task from unnest(call.fences) fence
        left join lateral (
          select task, owner, version from slateplane.tasks task
          where record_key = call.record_key and field = fence.field limit 1) held on true
      where (held.owner = call.owner and slateplane.is_live_lease(held.task, coalesce(fence.version, held.version), moment))
        is not true
      limit 1) lost);
end $$;

-- Each field must be at the version on which the call relies. The refusal lists all that are not.
create or replace function slateplane.check_premises(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql stable as $$
begin
  return array(
    select slateplane.outcome_of(call.place, 'conflict', call.record_key, stale => moved.stale)
    from unnest(calls) call, lateral (
      select array_agg(row(premise.slot, coalesce(actual.version, 0))::slateplane.premise) as stale
      from unnest(call.premises) premise
        left join lateral (
          select version from slateplane.slots
          where record_key = call.record_key and slot = premise.slot limit 1) actual on true
      where premise.version <> coalesce(actual.version, 0)) moved
    where moved.stale is not null);
end $$;

-- Each role that the call names must have saved a checkpoint.
create or replace function slateplane.check_checkpoints(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql stable as $$
begin
  return array(
    select slateplane.outcome_of(call.place, 'checkpoints', names => unsaved.roles)
    from unnest(calls) call, lateral (
      select array_agg(role) as roles from unnest(call.checkpoints) role
      where (select true from slateplane.slots
             where record_key = call.record_key and slot = 'checkpoint:' || role) is null) unsaved
    where unsaved.roles is not null);
end $$;

-- In a chain of approvals, each of these must be set. One that is not has no version that a change beneath it would move.
create or replace function slateplane.check_approvals(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql stable as $$
begin
  return array(
    select slateplane.outcome_of(call.place, 'unapproved', names => unset.fields)
    from unnest(calls) call, lateral (
      select array_agg(field) as fields from unnest(call.approvals) field
      where (select digest from slateplane.slots
             where record_key = call.record_key and slot = 'value:' || field) is null) unset
    where unset.fields is not null);
end $$;

-- A lost lease outranks a conflict, since reading again and retrying would not repair it.
create or replace function slateplane.check_conditions(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  call slateplane.call;
  has_tokens boolean;
  has_fences boolean;
  has_premises boolean;
  has_others boolean;
  has_uploads boolean;
  has_adds boolean;
  refused slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    has_tokens := has_tokens or call.proof::jsonb ? 'lease';
    has_fences := has_fences or cardinality(call.fences) > 0;
    has_premises := has_premises or cardinality(call.premises) > 0;
    has_others := has_others or num_nonnulls(call.checkpoints, call.approvals, call.dependencies) > 0;
    has_uploads := has_uploads or call.upload is not null;
    has_adds := has_adds or call.has_adds;
  end loop;
  if has_tokens then refused := slateplane.check_lease_tokens(calls, moment); end if;
  if has_fences then refused := refused || slateplane.check_fences(slateplane.remaining(calls, refused), moment); end if;
  if calls[1].step is not null then
    refused := refused || slateplane.answer_saved_steps(slateplane.remaining(calls, refused));
  end if;
  if has_premises then refused := refused || slateplane.check_premises(slateplane.remaining(calls, refused)); end if;
  if has_others then
    refused := refused || slateplane.check_checkpoints(slateplane.remaining(calls, refused));
    refused := refused || slateplane.check_approvals(slateplane.remaining(calls, refused));
    refused := refused || slateplane.check_dependencies(slateplane.remaining(calls, refused));
  end if;
  if has_uploads then refused := refused || slateplane.check_uploads(slateplane.remaining(calls, refused)); end if;
  if has_adds then refused := refused || slateplane.check_adds(slateplane.remaining(calls, refused)); end if;
  return refused;
end $$;
