-- The path of every change. Those that reach a gateway together share a statement, and so a round trip and a commit.
-- The gateway sorts them into rounds: calls of one routine that have no lock in common. Each step works on a whole
-- round, since starting a statement costs Postgres more than a row does. A lone call is a round of one.

-- The calls that have no outcome yet.
create or replace function slateplane.remaining(calls slateplane.call[], ended slateplane.outcome[])
returns slateplane.call[] language sql stable as $$
  select case when cardinality(ended) = 0 then calls else slateplane.without_ended(calls, ended) end
$$;

create or replace function slateplane.without_ended(calls slateplane.call[], ended slateplane.outcome[])
returns slateplane.call[] language plpgsql stable as $$
begin
  return array(select call from unnest(calls) call where call.place not in (select place from unnest(ended)));
end $$;

create or replace function slateplane.apply_round(calls slateplane.call[], moment timestamptz)
returns slateplane.outcome[] language plpgsql as $$
begin
  case calls[1].routine
    when 'write_records' then return slateplane.write_records(calls, moment);
    when 'release_tasks' then return slateplane.release_tasks(calls, moment);
    when 'claim_next' then return slateplane.claim_next(calls);
    when 'save_steps' then return slateplane.save_steps(calls, moment);
    when 'create_children' then return slateplane.create_children(calls, moment);
    when 'create_records' then return slateplane.create_records(calls, moment);
    when 'claim_tasks' then return slateplane.claim_tasks(calls, moment);
    when 'renew_leases' then return slateplane.renew_leases(calls, moment);
    when 'manage_tasks' then return slateplane.manage_tasks(calls, moment);
    when 'abandon_claims' then return slateplane.abandon_claims(calls, moment);
    when 'delete_records' then return slateplane.delete_records(calls, moment);
    when 'delete_archives' then return slateplane.delete_archives(calls);
    when 'open_upstream_calls' then return slateplane.open_upstream_calls(calls, moment);
    when 'pause_queues' then return slateplane.pause_queues(calls);
    -- These want only what the steps before and after this one do.
    when 'get_record', 'remember_request' then return slateplane.outcomes_of(calls, 'ok');
    when 'confirm', 'await_lock', 'check_write' then return slateplane.outcomes_of(calls, 'nothing');
  end case;
end $$;

-- Gives each call of a round its outcome. A call that one step refuses or answers takes no part in the later ones.
create or replace function slateplane.run_round(calls slateplane.call[]) returns slateplane.outcome[]
language plpgsql as $$
declare
  outcomes slateplane.outcome[] := slateplane.lock_keys_and_classes(calls);
  locked record;
  moment timestamptz;
begin
  outcomes := outcomes || slateplane.admit_calls(slateplane.remaining(calls, outcomes));
  outcomes := outcomes || slateplane.replay_calls(slateplane.remaining(calls, outcomes));
  calls := slateplane.remaining(calls, outcomes);
  if calls[1].lock in ('record', 'id') then
    locked := case calls[1].lock when 'record' then slateplane.lock_records(calls) else slateplane.lock_ids(calls) end;
    calls := locked.calls;
    outcomes := outcomes || locked.refused;
  end if;
  -- Read after the locks are had, so that a lease which ran out during a wait does not look live.
  moment := clock_timestamp();
  outcomes := outcomes || slateplane.check_conditions(calls, moment);
  calls := slateplane.remaining(calls, outcomes);
  if cardinality(calls) = 0 then return outcomes; end if;
  return outcomes || slateplane.apply_round(calls, moment);
end $$;

-- Runs the rounds in order, and gives each call's outcome as JSON. A call that gets null was not made, and is to be
-- sent again: it would have overtaken one that was locked out, or the reply has grown large. An atomic batch stops at
-- the first round with a refusal.
create or replace function slateplane.run_rounds(
  calls slateplane.call[], is_atomic boolean, out results text[], out is_refused boolean
) language plpgsql as $$
declare
  room int := case when is_atomic then 4000000 else 200000 end;
  round slateplane.call[] := '{}';
  call slateplane.call;
  outcome slateplane.outcome;
  answer text;
  replies slateplane.replies[];
  with_tokens slateplane.outcome[];
  locked_ids text[] := '{}';
begin
  results := array_fill(null::text, array[cardinality(calls)]);
  is_refused := false;
  foreach call in array calls loop
    if cardinality(locked_ids) = 0 or (call.lock = 'queue' or call.id = any(locked_ids)) is not true then
      round := round || call;
    end if;
    continue when calls[call.place + 1].round = call.round or cardinality(round) = 0;

    replies := '{}';
    with_tokens := null;
    foreach outcome in array slateplane.run_round(round) loop
      call := calls[outcome.place];
      if room < 0 and is_atomic then outcome.code := 'too_large'; end if;
      if outcome.code = 'deferred' and is_atomic then outcome.code := 'locked'; end if;
      if outcome.code = 'locked' and call.id is not null then locked_ids := locked_ids || call.id; end if;
      continue when outcome.code = 'deferred' or (room < 0 and not is_atomic and outcome.code <> 'ok');
      answer := slateplane.answer_json(call, outcome);
      results[call.place] := slateplane.outcome_json(call, outcome, answer);
      room := room - octet_length(results[call.place]);
      if outcome.code = 'ok' and call.retry_key is not null then
        replies := replies || slateplane.reply_of(call, outcome, answer);
      end if;
      if call.claimer is not null and outcome.code in ('ok', 'replayed') then with_tokens := with_tokens || outcome; end if;
      -- A call that the gateway has refused goes by "confirm", in case it is a retry.
      is_refused := is_refused or answer is null or (call.routine = 'confirm' and outcome.code = 'nothing');
    end loop;
    if cardinality(replies) > 0 then perform slateplane.remember_replies(replies); end if;
    if with_tokens is not null then perform slateplane.keep_lease_tokens(calls, with_tokens); end if;
    exit when case when is_atomic then is_refused else room < 0 end;
    round := '{}';
  end loop;
end $$;

-- An upgrade locks the rules while it replaces the types. So the entry points read those first, and name no type.
create or replace function slateplane.decode_calls(given jsonb) returns slateplane.call[] language plpgsql stable as $$
begin
  return array(select call from jsonb_populate_recordset(null::slateplane.call, given) call);
end $$;

-- Only a first call with may_wait waits for its locks. Any other is answered "locked", so a statement that holds one
-- record never waits for another.
create or replace function slateplane.make_changes(calls jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off
set enable_hashagg = off set enable_memoize = off as $$
begin
  perform from slateplane.rules where only_row;
  if calls->0 ? 'may_wait' then perform slateplane.await_locks((slateplane.decode_calls(calls))[1]); end if;
  return slateplane.results_json((slateplane.run_rounds(slateplane.decode_calls(calls), is_atomic => false)).results);
end $$;

-- Makes all of the changes or none. Records are locked first and in order, so that batches that cross do not
-- deadlock. If one stays locked, the batch lets go of the others and says which, for the gateway to wait with none held.
create or replace function slateplane.make_changes_atomically(calls jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off
set lock_timeout = '250ms' as $$
declare
  awaited record;
  awaited_id text;
  ran record;
begin
  perform from slateplane.rules where only_row;
  for awaited in
    select call from unnest(slateplane.decode_calls(calls)) call order by call.id collate "C" nulls first, call.lock
  loop
    awaited_id := (awaited.call).id;
    perform slateplane.await_locks(awaited.call);
  end loop;
  awaited_id := null;
  ran := slateplane.run_rounds(slateplane.decode_calls(calls), is_atomic => true);
  if ran.is_refused then raise sqlstate 'SP002'; end if;
  return slateplane.results_json(ran.results);
exception
  when sqlstate 'SP002' then return slateplane.results_json(ran.results);
  when lock_not_available then return json_build_object('waiting_for', awaited_id);
end $$;
