-- Revised 2026-12-25T10:06:35.379Z (4cc14e68). "npm run format" writes this line.
create or replace function slateplane.read_history(call jsonb) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  refusal text := slateplane.admit(call);
  target slateplane.records;
  page_size int := call->'limit';
begin
  if refusal is not null then return refusal; end if;
  target := slateplane.find_record(call, call->>'id');
  if target.key is null then return '{"refused":"missing"}'; end if;
  return (
    select concat('{"ok":[',
      string_agg(concat('[', to_json(slot), ',', version, ',', to_json(at), ',', body, ']'), ',' order by version), ']}')
    from (
      select event.*, sum(octet_length(body)) over (order by version rows unbounded preceding) as bytes
      from jsonb_array_elements_text(call->'slots') wanted,
        lateral (select slot, version, at, body from slateplane.events
                 where record_key = target.key and slot = wanted and version > (call->'after')::bigint
                 order by version limit page_size) event
      order by version limit page_size
    ) oldest
    where bytes <= 5000000);
end $$;

create or replace function slateplane.read_archived_history(call jsonb) returns text language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform slateplane.await_last_change(call);
  return slateplane.read_history(call);
end $$;
