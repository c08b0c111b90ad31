-- Revised 2026-12-25T10:06:35.379Z (745f5d24). "npm run format" writes this line.
-- Entry points that only gateways and commands of release 0.1.0 call. Each passes the call on to
-- today's routine. That release also calls these under the names that they still have: confirm,
-- read_batch, list_records, read_history, sweep_records, fill_queues, token_standing, lock_record
-- and add_event.

create or replace function slateplane.change_batch(calls jsonb) returns text language sql as $$
  select slateplane.run_changes(jsonb_agg(
    call || jsonb_build_object(
      'routine', coalesce(call->>'action' || '_task', 'write_record'),
      'skip_locked', call ? 'impatient')
    order by position))
  from jsonb_array_elements(calls) with ordinality as given (call, position)
$$;

create or replace function slateplane.create_record(call jsonb) returns text language sql as $$
  select slateplane.add_record(call)
$$;

create or replace function slateplane.claim_next(call jsonb) returns text language sql as $$
  select slateplane.claim_from_queue(call)
$$;

create or replace function slateplane.read_archive(call jsonb) returns text language sql as $$
  select case when call ? 'after' then slateplane.read_archived_history(call)
              else slateplane.read_archived_record(call) end
$$;
