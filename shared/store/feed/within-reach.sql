-- The feed for a caller whose roles are limited to some records. Other records' events never count towards a page.

-- The values by which roles are limited, for a record that is going. They stay as long as the event that says so, and
-- only as hashes, since the record may be deleted because of them.
create or replace function slateplane.mark_of(digest text) returns text language sql stable as $$
  select left(encode(sha256(convert_to(digest, 'UTF8')), 'base64'), 22)
$$;

create or replace function slateplane.mark_gone_record(gone slateplane.records, event_version bigint) returns void
language plpgsql as $$
begin
  insert into slateplane.gone_marks (version, slot, class_key, mark)
  select distinct event_version, stored.slot, gone.class_key, slateplane.mark_of(stored.digest)
  from slateplane.classes, jsonb_array_elements_text(limiting_fields) field, lateral (
    select slot, digest from slateplane.slots where record_key = gone.key and slot = 'value:' || field limit 1) stored
  where classes.key = gone.class_key and stored.digest is not null;
end $$;

-- Whether a record that went with this event was within a reach.
create or replace function slateplane.went_within(event_version bigint, reach jsonb) returns boolean
language plpgsql stable as $$
declare
  digests jsonb := (
    select coalesce(jsonb_object_agg(marks.slot, digest), '{}')
    from (select slot, mark from slateplane.gone_marks where version = event_version offset 0) marks,
      jsonb_path_query(reach, '$[*][*]') filter, jsonb_array_elements_text(filter->'digests') digest
    where filter->>'slot' = marks.slot and slateplane.mark_of(digest) = mark);
begin
  return exists (select from jsonb_array_elements(reach) selector where slateplane.is_selected(null, selector, digests));
end $$;

-- Whether an event is of call.slots, and of a live or gone record on which the caller may read that slot.
create or replace function slateplane.is_own_event(call jsonb, target bigint, event_slot text, event_version bigint)
returns boolean language plpgsql stable as $$
declare
  reach jsonb := slateplane.reach_of(call->'grants', event_slot);
begin
  if not call->'slots' ? event_slot then return false; end if;
  if target = 0 then return reach is null or slateplane.went_within(event_version, reach); end if;
  return slateplane.is_within(target, reach)
    and exists (select from slateplane.records where key = target and state || '' = 'live');
end $$;

-- The first of those among the events of these records, and of the caller's records that went. "direction" is -1 for
-- the newest.
create or replace function slateplane.events_of_records(call jsonb, keys bigint[], above bigint, direction int, most int)
returns setof slateplane.events language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  grants jsonb := call->'grants';
  wanted_slots jsonb := call->'slots';
  reach jsonb := slateplane.reach_of(grants);
  below bigint := slateplane.feed_ceiling(call);
begin
  return query
    select event.* from (
      select * from (
        select own.* from unnest(keys) target, lateral (
          select record_key, slot, version from slateplane.events
          where record_key = target and version + 0 > above and version + 0 < below and wanted_slots ? slot
            and (select state from slateplane.records where key = target) = 'live' offset 0) own
        where slateplane.reads_slot(target, grants, own.slot)
        union all
        select distinct 0, 'gone', went.version from slateplane.reach_starts(reach), lateral (
          select version from slateplane.gone_marks
          where class_key = wanted_class and slot = first_slot and mark = slateplane.mark_of(first_digest)
            and version > above and version < below
            and (others is null or slateplane.went_within(version, reach)) offset 0) went) each_event
      order by version * direction limit most) chosen, lateral (
      select * from slateplane.events
      where record_key = chosen.record_key and slot = chosen.slot and version = chosen.version limit 1) event
    order by chosen.version * direction;
end $$;

-- The first such events above a version, or the newest. It looks at the class's events and counts the caller's records
-- by turns, each time further, so the work follows whichever are fewer.
create or replace function slateplane.own_events(call jsonb, above bigint, direction int, most int)
returns setof slateplane.events language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  below bigint := slateplane.feed_ceiling(call);
  budget int := 16;
  looked_at int;
  versions bigint[];
  keys bigint[];
begin
  loop
    select count(*), array_agg(version order by version * direction)
                       filter (where slateplane.is_own_event(call, record_key, slot, version))
    into looked_at, versions
    from ((select record_key, slot, version from slateplane.events
           where direction = 1 and class_key = wanted_class and version > above order by version limit budget)
          union all
          (select record_key, slot, version from slateplane.events
           where direction = -1 and class_key = wanted_class and version < below order by version desc limit budget)) nearest;
    exit when looked_at < budget or cardinality(versions) >= most;
    keys := slateplane.keys_within(wanted_class, slateplane.reach_of(call->'grants'), 16 * budget);
    if keys is not null then
      return query select * from slateplane.events_of_records(call, keys, above, direction, most);
      return;
    end if;
    budget := 4 * budget;
  end loop;
  return query
    select event.* from unnest(versions[:most]) wanted, lateral (
      select * from slateplane.events where class_key = wanted_class and version = wanted limit 1) event;
end $$;

create or replace function slateplane.note_limiting_fields() returns trigger language plpgsql as $$
begin
  new.limiting_fields := jsonb_path_query_array(new.spec::jsonb, '$.roles[*].records[*].field');
  return new;
end $$;

create or replace trigger note_limiting_fields before insert or update of spec on slateplane.classes
for each row execute function slateplane.note_limiting_fields();
