-- Revised 2026-12-25T10:06:35.379Z (f13ec7fd). "npm run format" writes this line.
-- How every call begins and ends. A call is one JSON object, and its outcome is JSON text:
-- {"ok": ...}, or {"refused": reason, ...} with nothing changed.

-- Null if the rules and the credential by which the gateway judged this call still hold.
create or replace function slateplane.admit(call jsonb, current_rules text) returns text
language plpgsql stable as $$
begin
  if (call->>'rules' = current_rules) is not true then return '{"refused":"outdated"}'; end if;
  if call->>'proof' is not null then
    if slateplane.credential_holds((call->>'proof')::jsonb) is not true then
      return '{"refused":"outdated"}';
    end if;
  end if;
  return null;
end $$;

create or replace function slateplane.admit(call jsonb) returns text language plpgsql stable as $$
begin
  return slateplane.admit(call, (select version from slateplane.rules where only_row));
end $$;

create or replace function slateplane.rules_changed() returns trigger language plpgsql as $$
begin
  update slateplane.rules set version = default;
  return null;
end $$;

-- The answer already given under the call's idempotency key, if any. The lock makes racing
-- retries take turns.
create or replace function slateplane.recall(call jsonb) returns text language plpgsql as $$
declare
  retry_key text := call->>'retry_key';
  earlier slateplane.replies;
begin
  if not pg_try_advisory_xact_lock(hashtextextended(retry_key, 0)) then
    if (call->'skip_locked')::boolean then return '{"refused":"locked"}'; end if;
    perform pg_advisory_xact_lock(hashtextextended(retry_key, 0));
  end if;
  select * into earlier from slateplane.replies
  where key = retry_key and expires_at > clock_timestamp();
  if not found then return null; end if;
  if earlier.request <> call->>'request' then return '{"refused":"mismatch"}'; end if;
  return '{"ok":' || earlier.reply || '}';
end $$;

-- Null if the change is to go ahead.
create or replace function slateplane.begin_change(call jsonb) returns text language plpgsql as $$
declare
  outcome text := slateplane.admit(call);
begin
  if outcome is null and call->>'retry_key' is not null then return slateplane.recall(call); end if;
  return outcome;
end $$;

-- Stores the answer for retries, and gives it as an outcome.
create or replace function slateplane.finish_change(call jsonb, target bigint, answer text)
returns text language plpgsql as $$
begin
  if call->>'retry_key' is not null then
    insert into slateplane.replies (key, request, record_key, reply, expires_at)
    values (call->>'retry_key', call->>'request', target, answer,
            clock_timestamp() + interval '24 hours')
    on conflict (key) do update
    set request = excluded.request, record_key = excluded.record_key, reply = excluded.reply,
        expires_at = excluded.expires_at;
  end if;
  return '{"ok":' || answer || '}';
end $$;

-- For a call that the gateway answers or refuses from its copy of the rules alone.
create or replace function slateplane.confirm(call jsonb) returns text language sql as $$
  select coalesce(slateplane.begin_change(call), '{"ok":null}')
$$;

-- Locks the live record of an id and gives its key, or null. The clock is read after the lock is
-- had: in the locking statement, a record that expired during the wait would still look live.
create or replace function slateplane.lock_record(
  wanted_class int, wanted_id text, skip_locked boolean
) returns bigint language plpgsql as $$
declare
  target bigint;
  expiry timestamptz;
begin
  if skip_locked then
    select key, expires_at into target, expiry from slateplane.records
    where class_key = wanted_class and id = wanted_id and state = 'live'
    for no key update skip locked;
  else
    select key, expires_at into target, expiry from slateplane.records
    where class_key = wanted_class and id = wanted_id and state = 'live'
    for no key update;
  end if;
  if expiry <= clock_timestamp() then return null; end if;
  return target;
end $$;

-- The same for the record that a call names.
create or replace function slateplane.lock_record(call jsonb) returns bigint language sql as $$
  select slateplane.lock_record((call->'class')::int, call->>'id', (call->'skip_locked')::boolean)
$$;

-- Why lock_record gave null.
create or replace function slateplane.not_locked(call jsonb) returns text language plpgsql as $$
begin
  perform from slateplane.records
  where class_key = (call->'class')::int and id = call->>'id' and state = 'live'
    and (expires_at <= clock_timestamp()) is not true;
  if found and (call->'skip_locked')::boolean then return '{"refused":"locked"}'; end if;
  return '{"refused":"missing"}';
end $$;

-- Changes that reach a gateway together share a statement, and so a round trip and a commit. Each
-- gets its own outcome, in a JSON array that ends early once it is large. Only the first may wait
-- for a lock. The others have skip_locked and are answered "locked" instead, so a batch that holds
-- one record never waits for another.
create or replace function slateplane.run_changes(calls jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  current_rules text := (select version from slateplane.rules where only_row);
  call jsonb;
  outcome text;
  outcomes text;
begin
  for i in 0 .. jsonb_array_length(calls) - 1 loop
    call := calls->i;
    outcome := slateplane.admit(call, current_rules);
    if outcome is null and call->>'retry_key' is not null then
      outcome := slateplane.recall(call);
    end if;
    if outcome is null then
      case call->>'routine'
        when 'write_record' then outcome := slateplane.write_record(call);
        when 'claim_task' then outcome := slateplane.claim_task(call);
        when 'renew_task' then outcome := slateplane.renew_task(call);
        when 'release_task' then outcome := slateplane.release_task(call);
        when 'reopen_task' then outcome := slateplane.reopen_task(call);
      end case;
    end if;
    outcomes := concat(outcomes || ',', outcome);
    exit when octet_length(outcomes) > 200000;
  end loop;
  return '[' || outcomes || ']';
end $$;
