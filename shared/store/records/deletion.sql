-- Deletes one batch of a deleted record's history. True if none is left.
create or replace function slateplane.purge_record(target bigint) returns boolean
language plpgsql as $$
declare
  batch constant int := 2000;
  removed int;
begin
  delete from slateplane.events where ctid = any(array(
    select ctid from slateplane.events where record_key = target limit batch));
  get diagnostics removed = row_count;
  return removed < batch;
end $$;

-- Deletes all but the history of locked records that have left their queues.
create or replace function slateplane.drop_records(targets bigint[]) returns void language plpgsql as $$
begin
  perform slateplane.forget_values_in_replies(targets);
  delete from slateplane.records where key = any(targets);
  perform slateplane.unlink_children(targets);
  perform slateplane.discard_files(targets);
  delete from slateplane.slots where record_key = any(targets);
  delete from slateplane.tasks where record_key = any(targets);
end $$;

-- Deletes locked records, live or not. A long history is left to a follow-up.
create or replace function slateplane.erase_records(targets bigint[], operator text) returns void
language plpgsql as $$
declare
  target bigint;
begin
  perform slateplane.leave_queues(targets);
  foreach target in array targets loop
    if not slateplane.purge_record(target) then perform slateplane.add_follow_up('purge', target, null); end if;
  end loop;
  -- For the trigger that tells followers.
  perform set_config('slateplane.deleted_by', operator, true);
  perform slateplane.drop_records(targets);
  perform set_config('slateplane.deleted_by', '', true);
end $$;

create or replace function slateplane.audit_call(call slateplane.call, act text, more jsonb default '{}') returns void
language plpgsql as $$
begin
  insert into slateplane.audit (operator, action, details) values (call.operator, act, call.audit || more);
end $$;

-- With call.version, only if none of call.slots has a later one.
create or replace function slateplane.delete_records(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  refused slateplane.outcome[] := array(
    select slateplane.outcome_of(call.place, 'held', task => held.task)
    from unnest(calls) call, lateral (
      select task from slateplane.tasks task where record_key = call.record_key and lease_until > moment
      order by field limit 1) held);
begin
  refused := refused || array(
    select slateplane.outcome_of(call.place, 'conflict', stale => later.stale)
    from unnest(slateplane.remaining(calls, refused)) call, lateral (
      select array_agg(row(slot, version)::slateplane.premise) as stale
      from (select slot, version from slateplane.slots where record_key = call.record_key
            union all
            select 'task:' || field, version from slateplane.tasks where record_key = call.record_key) fields
      where version > call.version and slot = any(call.slots)) later
    where later.stale is not null);
  calls := slateplane.remaining(calls, refused);
  perform slateplane.erase_records(array_agg(record_key), operator) from unnest(calls) group by operator;
  perform slateplane.audit_call(call, 'delete-record', '{"records":1}') from unnest(calls) call;
  return refused || slateplane.outcomes_of(calls, 'ok');
end $$;

-- Every expired record of each id, whether or not the sweep has moved it to the archive.
create or replace function slateplane.delete_archives(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  call slateplane.call;
  targets bigint[];
  outcomes slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    targets := array(
      select key from slateplane.records
      where class_key = call.class and id = call.id and state = 'archived' and slateplane.is_within(key, call.reach)
      order by key for update);
    outcomes := outcomes || slateplane.outcome_of(call.place, case when targets = '{}' then 'missing' else 'ok' end);
    continue when targets = '{}';
    perform slateplane.erase_records(targets, call.operator);
    perform slateplane.audit_call(call, 'delete-record', jsonb_build_object('records', cardinality(targets)));
  end loop;
  return outcomes;
end $$;
