-- The answer to a change is kept for a day under its idempotency key, and a retry gets it in place of a second change.

-- A claim's record and steps are left out, since a retry gets them as they are then. A reply names a record only where that is needed:
-- to remove its values with the record, or to say why its lease has ended.
create or replace function slateplane.reply_of(call slateplane.call, outcome slateplane.outcome, answer text)
returns slateplane.replies language sql as $$
  select row(
    call.retry_key, call.request,
    case when call.gives_leases or call.routine = 'create_records' then outcome.record_key else 0 end,
    case when outcome.claims is null or (call.content is null and strpos(answer, '"steps":') = 0) then answer
         else slateplane.claims_json(outcome.claims, call.most is not null, with_records => false) end,
    clock_timestamp() + interval '24 hours', false)::slateplane.replies
$$;

create or replace function slateplane.remember_replies(answered slateplane.replies[]) returns void
language plpgsql as $$
begin
  insert into slateplane.replies select * from unnest(answered)
  on conflict (key) do update
  set request = excluded.request, record_key = excluded.record_key, reply = excluded.reply,
      expires_at = excluded.expires_at, replayed = false;
end $$;

-- A lease must never look live when it is not. So a retry gets those of the first answer that still are, as they are now.
create or replace function slateplane.replay_leases(call slateplane.call, earlier slateplane.replies)
returns slateplane.outcome language plpgsql as $$
declare
  wanted_class int := coalesce((select class_key from slateplane.records where key = earlier.record_key), call.class);
  leases json := case when starts_with(earlier.reply, '[') then earlier.reply else '[' || earlier.reply || ']' end;
  claims slateplane.claim[] := array(
    select row(holder.id, task, slateplane.record_json(call.content, holder.key), holder.traceparent)::slateplane.claim
    from json_array_elements(leases) lease,
      lateral (select key, id, traceparent from slateplane.records
               where class_key = wanted_class and id = lease->>'id' and state = 'live'
                 and (expires_at <= clock_timestamp()) is not true and slateplane.sees(key, call.grants) limit 1) holder,
      lateral (select held as task from slateplane.tasks held
               where record_key = holder.key and slateplane.is_live_lease(held, (lease->>'version')::bigint, clock_timestamp())
               limit 1) live);
begin
  if cardinality(claims) = 0 then
    return slateplane.outcome_of(call.place, 'lease_lost', names => array[call.field],
      task => (select task from slateplane.tasks task
               where record_key = earlier.record_key and field = call.field and slateplane.sees(record_key, call.grants)));
  end if;
  update slateplane.replies set replayed = true where key = earlier.key;
  return slateplane.outcome_of(call.place, 'replayed', claims => claims, reply => earlier.reply);
end $$;

create or replace function slateplane.replay(call slateplane.call, earlier slateplane.replies)
returns slateplane.outcome language plpgsql as $$
begin
  if earlier.request <> call.request then return slateplane.outcome_of(call.place, 'mismatch'); end if;
  if call.gives_leases then return slateplane.replay_leases(call, earlier); end if;
  return slateplane.outcome_of(call.place, 'replayed', reply => earlier.reply);
end $$;

-- Answers the calls that are retries. They hold their keys' locks, so racing retries take turns.
create or replace function slateplane.replay_calls(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  retry_keys text[] := '{}';
begin
  for i in 1 .. cardinality(calls) loop
    retry_keys[i] := calls[i].retry_key;
  end loop;
  if num_nonnulls(variadic retry_keys) = 0 then return '{}'; end if;
  -- Locking the row is a write, so the retry waits for a synchronous standby as the first try did.
  return array(
    select slateplane.replay(calls[position], earlier)
    from unnest(retry_keys) with ordinality as given (retry_key, position), lateral (
      select stored as earlier from slateplane.replies stored
      where key = retry_key and expires_at > clock_timestamp() for no key update) found);
end $$;

-- A creation's reply with the versions and states alone. The record's values go with the record, but its key must stay.
create or replace function slateplane.without_values(reply jsonb) returns text language sql immutable as $$
  select reply || jsonb_build_object(
    'slots', (select coalesce(jsonb_agg(jsonb_set(slot, '{4}', 'null')), '[]') from jsonb_array_elements(reply->'slots') slot),
    'tasks', (select coalesce(jsonb_agg(task #- '{7,waiting_for}' #- '{7,available_at}'), '[]')
              from jsonb_array_elements(reply->'tasks') task))
$$;

create or replace function slateplane.forget_values_in_replies(targets bigint[]) returns void
language plpgsql as $$
begin
  update slateplane.replies
  set record_key = 0, reply = case when reply::jsonb ? 'slots' then slateplane.without_values(reply::jsonb) else reply end
  where record_key = any(targets) and record_key > 0;
end $$;
