-- An event with the next version. The caller holds the record's lock, and hands the event to add_events.
create or replace function slateplane.next_event(
  target bigint, event_class int, event_slot text, event_body text, moment timestamptz
) returns slateplane.event language sql as $$
  -- The feed relies on the transaction having its id before the version is drawn.
  select case when pg_current_xact_id() is not null then
    row(target, event_class, event_slot, nextval('slateplane.versions'), moment, event_body)::slateplane.event end
$$;

create or replace function slateplane.add_events(added slateplane.event[]) returns void language plpgsql as $$
begin
  if not slateplane.is_past_admission() then perform slateplane.require_adopted(); end if;
  insert into slateplane.events (record_key, class_key, slot, version, at, body, xact)
  select record_key, class_key, slot, version, at, body, pg_current_xact_id() from unnest(added);
end $$;

-- A set of one. Gives the event's version.
create or replace function slateplane.add_event(
  target bigint, event_class int, event_slot text, event_body text, moment timestamptz
) returns bigint language plpgsql as $$
declare
  event slateplane.event := slateplane.next_event(target, event_class, event_slot, event_body, moment);
begin
  perform slateplane.add_events(array[event]);
  return event.version;
end $$;

-- The same for a caller that does not have the class at hand.
create or replace function slateplane.add_event(
  target bigint, event_slot text, event_body text, moment timestamptz
) returns bigint language plpgsql as $$
begin
  return slateplane.add_event(
    target, (select class_key from slateplane.records where key = target), event_slot, event_body, moment);
end $$;
