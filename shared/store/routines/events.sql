-- Revised 2026-12-25T10:06:35.379Z (31b6bf19). "npm run format" writes this line.
-- The one place that adds to a record's history. The caller holds the record's lock. Gives the
-- event's version.
create or replace function slateplane.add_event(
  target bigint, event_slot text, event_body text, moment timestamptz
) returns bigint language plpgsql as $$
declare
  next_version bigint := nextval('slateplane.versions');
begin
  insert into slateplane.events (record_key, version, at, slot, body)
  values (target, next_version, moment, event_slot, event_body);
  return next_version;
end $$;
