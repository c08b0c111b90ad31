-- Changes values, append fields and checkpoints, and adds their events. The three arrays have one order.
create or replace function slateplane.store_slots(added slateplane.event[], ids text[], digests text[]) returns void
language plpgsql as $$
begin
  perform slateplane.add_events(added);
  -- A call may append to one field many times. The slot takes the newest entry, and counts them all.
  insert into slateplane.slots (record_key, slot, version, count, at, class_key, id, digest, body, indexed)
  select record_key, slot, version, entries, at, class_key, id, digest,
    case when not starts_with(slot, 'append:') then body end,
    (select true from slateplane.field_indexes
     where class_key = written.class_key and slot = written.slot limit 1) is not null
  from (
    select *, row_number() over same_slot as entries, lead(version) over same_slot is null as is_newest
    from unnest(added, ids, digests) as given (record_key, class_key, slot, version, at, body, id, digest)
    window same_slot as (partition by record_key, slot collate "C" order by version)) written
  where is_newest
  on conflict (record_key, slot) do update
  set version = excluded.version, count = slots.count + excluded.count, at = excluded.at, body = excluded.body,
      digest = excluded.digest;
end $$;

-- Stores the calls' writes. Gives an outcome for each call, in their order, with the versions of its writes.
create or replace function slateplane.apply_writes(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  call slateplane.call;
  write slateplane.write;
  event slateplane.event;
  versions bigint[];
  added slateplane.event[] := '{}';
  ids text[] := '{}';
  digests text[] := '{}';
  outcomes slateplane.outcome[] := '{}';
begin
  foreach call in array calls loop
    versions := '{}';
    foreach write in array call.writes loop
      if write.add is not null then
        versions := versions || slateplane.apply_add(call, write, moment);
        continue;
      end if;
      event := slateplane.next_event(call.record_key, call.class, write.slot, write.body, moment);
      versions := versions || event.version;
      added := added || event;
      ids := ids || call.id;
      digests := digests || write.digest;
    end loop;
    outcomes := outcomes || slateplane.outcome_of(call.place, 'ok', call.record_key, moment, versions);
  end loop;
  if cardinality(added) > 0 then perform slateplane.store_slots(added, ids, digests); end if;
  return outcomes;
end $$;

-- Fields and checkpoints alike.
create or replace function slateplane.write_records(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  outcomes slateplane.outcome[] := slateplane.apply_writes(calls, moment);
begin
  perform slateplane.apply_rules(calls);
  return outcomes;
end $$;

-- Their keys rise in the order of the calls, which is then their order in the queues.
create or replace function slateplane.create_records(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
declare
  outcomes slateplane.outcome[] := '{}';
  created slateplane.call[] := '{}';
  call slateplane.call;
  keys bigint[];
  added slateplane.event[] := '{}';
  task_field text;
  task_keys slateplane.task_key[] := '{}';
  ends slateplane.lease_end[];
begin
  with inserted as (
    insert into slateplane.records (class_key, id, archives, created_at, expires_at, traceparent)
    select class, id, archives, moment, moment + make_interval(secs => ttl), traceparent
    from unnest(calls) where record_key is null
    returning key)
  select array_agg(key order by key) into keys from inserted;

  foreach call in array calls loop
    if call.record_key is not null then
      outcomes := outcomes || slateplane.outcome_of(call.place, 'exists');
      continue;
    end if;
    call.record_key := keys[cardinality(created) + 1];
    created := created || call;
    added := added || slateplane.next_event(call.record_key, call.class, 'record', call.event, moment);
    foreach task_field in array call.tasks loop
      task_keys := task_keys || row(call.record_key, call.class, task_field)::slateplane.task_key;
      if task_field = any(call.done) then
        ends := ends || row(call.record_key, call.class, task_field, 'done', call.done_event, null, null)::slateplane.lease_end;
      end if;
    end loop;
  end loop;
  if keys is null then return outcomes; end if;

  if (calls[1].link).parent_key is not null then perform slateplane.link_children(created); end if;
  perform slateplane.add_events(added);
  outcomes := outcomes || slateplane.apply_writes(created, moment);
  if cardinality(task_keys) > 0 then
    perform slateplane.refresh_tasks(task_keys, moment, are_children => (calls[1].link).parent_key is not null);
    perform slateplane.join_dependencies(created);
    if ends is not null then perform slateplane.end_leases(ends, moment); end if;
  end if;
  perform slateplane.apply_rules(created);
  return outcomes;
end $$;
