-- The feed: all events of a class, each once.
--
-- Versions are drawn before their transactions commit, so an event can appear below a version that
-- a follower has passed. A follower's position is therefore a version together with the
-- transactions that were running when it was read. The next read gives first what those have
-- committed below that version (the late events), and then what lies above it. Nobody waits for a
-- running transaction. A record's events stay in order, because its lock is held until the commit.
--
-- A position is {epoch, version, running: [[first id, last id], ...], delivered: {id: version}}.
-- "delivered" is for a page that ended among the late events.

-- Ranges of the ids of all transactions that this statement's snapshot does not see, and that may
-- have drawn a version before it was taken.
create or replace function slateplane.running_transactions() returns jsonb
language plpgsql stable as $$
declare
  snapshot pg_snapshot := pg_current_snapshot();
  -- A snapshot lists only those below this id. age() counts the ids given out from there on, except
  -- in a transaction that has one itself.
  unlisted bigint := pg_snapshot_xmax(snapshot)::text;
  unlisted_count int := case when pg_current_xact_id_if_assigned() is null
                        then age(pg_snapshot_xmax(snapshot)::xid) else 100000 end;
begin
  return (
    select coalesce(jsonb_agg(jsonb_build_array(first_id, last_id) order by first_id), '[]')
    from (select id::text::bigint, id::text::bigint from pg_snapshot_xip(snapshot) id
          union all
          select unlisted, unlisted + unlisted_count - 1 where unlisted_count > 0
    ) running (first_id, last_id));
end $$;

-- The position of one who has seen all of a class so far. The row's xmin is part of the epoch
-- because a restored dump changes it, and has other transaction ids.
create or replace function slateplane.feed_head(wanted_class int) returns jsonb
language plpgsql stable as $$
begin
  return (
    select jsonb_build_object(
      'epoch', left(md5(concat_ws('/', epoch, xmin, wanted_class,
        (select reset.epoch from slateplane.feed_resets reset where class_key = wanted_class))), 8),
      'version', greatest(first_version - 1,
                          (select max(version) from slateplane.events where class_key = wanted_class)),
      'running', slateplane.running_transactions(),
      'hour', floor(extract(epoch from statement_timestamp()) / 3600))
    from slateplane.feed where only_row);
end $$;

create or replace function slateplane.events_of_transactions(wanted_class int, ranges jsonb)
returns setof slateplane.events language sql stable as $$
  select event.* from jsonb_array_elements(ranges) ids, lateral (
    select * from slateplane.events
    where class_key = wanted_class and xact between (ids->>0)::xid8 and (ids->>1)::xid8 offset 0) event
$$;

-- The late events, and then the newer ones.
create or replace function slateplane.events_after(wanted_class int, after jsonb, most int)
returns setof slateplane.events language sql stable as $$
  (select * from slateplane.events_of_transactions(wanted_class, after->'running') event
   where version <= (after->'version')::bigint
     and version > coalesce((after->'delivered'->xact::text)::bigint, 0)
     -- A row from a restored dump may name a transaction that this server has only now run.
     and (select age(xmin) <= age(xact::xid) from slateplane.events
          where (record_key, slot, version) = (event.record_key, event.slot, event.version))
   order by version)
  union all
  (select * from slateplane.events
   where class_key = wanted_class and version > (after->'version')::bigint
   order by version limit most)
$$;

-- False if following from there could miss an event, or would take work without bound.
create or replace function slateplane.position_holds(wanted_class int, after jsonb, head jsonb)
returns boolean language plpgsql stable as $$
begin
  return after->'epoch' = head->'epoch'
    and (head->'hour')::bigint - (after->'hour')::bigint <= 7 * 24
    and not slateplane.is_lost((after->'version')::bigint)
    and not exists (
      select from slateplane.events_of_transactions(wanted_class, after->'running') offset 200000);
end $$;

-- The id of an event's record. Null once the record is gone, except for the event that says so.
create or replace function slateplane.id_in_feed(event slateplane.events) returns text
language plpgsql stable as $$
begin
  if event.record_key = 0 then return event.body::json->>'id'; end if;
  -- The margin is for a change under way, which may yet put off the expiry.
  return (select id from slateplane.records
          where key = event.record_key and state || '' = 'live'
            and (expires_at < statement_timestamp() - interval '1 minute') is not true);
end $$;

-- Null for an event that the call does not ask for.
create or replace function slateplane.feed_event_json(call jsonb, event slateplane.events)
returns text language plpgsql stable as $$
declare
  record_id text;
begin
  if not call->'slots' ? event.slot then return null; end if;
  if call ? 'grants' and not slateplane.is_own_event(call, event.record_key, event.slot, event.version) then
    return null;
  end if;
  record_id := slateplane.id_in_feed(event);
  if starts_with(record_id, call->>'prefix') is not true then return null; end if;
  return concat('[', to_json(event.slot), ',', event.version, ',', to_json(event.at), ',', event.body, ',',
    to_json(record_id), ',', coalesce(event.xact::text, '0'),
    case when call ? 'grants' then ',' || slateplane.roles_on(event.record_key, call->'grants')::text end, ']');
end $$;

-- The newest events that a call asks for are below this version.
create or replace function slateplane.feed_ceiling(call jsonb) returns bigint language sql immutable as $$
  select coalesce((call->'before')::bigint, 1e18::bigint)
$$;

-- A page from call.start, which is a position, "oldest", "now" or "newest". It looks at no more
-- than 5,000 events, besides late ones. "stopped_at" is the last one that it dealt with, if it left some.
create or replace function slateplane.read_feed(call jsonb) returns text language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  head jsonb := slateplane.feed_head(wanted_class);
  after jsonb := call->'start';
  is_limited boolean := slateplane.reach_of(call->'grants') is not null;
  -- Without a prefix, a limited caller wants each event that it looks at.
  most int := case when is_limited and call->>'prefix' = '' then (call->'limit')::int else 5000 end;
  source refcursor;
  event slateplane.events;
  previous slateplane.events;
  looked_at int := 0;
  one text;
  page text[] := '{}';
  bytes int := 0;
  stopped_at json;
begin
  if after = '"now"' then
    after := head;
  elsif after = '"oldest"' then
    if exists (select from slateplane.feed_backfill) then return '{"refused":"feed_unfinished"}'; end if;
    after := '{"version":0,"running":[]}';
  elsif after <> '"newest"' and not slateplane.position_holds(wanted_class, after, head) then
    return '{"refused":"cursor_expired"}';
  end if;
  if is_limited and after = '"newest"' then
    open source for select * from slateplane.own_events(call, 0, -1, most + 1);
  elsif is_limited then
    open source for
      select * from slateplane.events_after(wanted_class, after, 0) late
      where slateplane.is_own_event(call, late.record_key, late.slot, late.version)
      union all
      select * from slateplane.own_events(call, (after->'version')::bigint, 1, most + 1);
  elsif after = '"newest"' then
    open source for
      select * from slateplane.events where class_key = wanted_class and version < slateplane.feed_ceiling(call)
      order by version desc limit most + 1;
  else
    open source for select * from slateplane.events_after(wanted_class, after, most + 1);
  end if;
  loop
    fetch source into event;
    exit when not found;
    if event.version > coalesce((after->'version')::bigint, 0) then looked_at := looked_at + 1; end if;
    one := slateplane.feed_event_json(call, event);
    bytes := bytes + coalesce(octet_length(one), 0);
    -- A megabyte fits a reply however often it is encoded, and any one event is smaller.
    if looked_at > most or cardinality(page) = (call->'limit')::int or bytes > 1000000 and page <> '{}' then
      stopped_at := json_build_object('version', previous.version, 'at', previous.at);
      exit;
    end if;
    if one is not null then page := page || one; end if;
    previous := event;
  end loop;
  close source;
  return concat('{"ok":{"events":[', array_to_string(page, ','), '],"head":', head,
    ',"stopped_at":', coalesce(stopped_at::text, 'null'), '}}');
end $$;

-- Reads that reach a gateway together share a snapshot. Followers that catch up thus get the same
-- cursor, and from then on the gateway reads once for all of them.
create or replace function slateplane.read_feeds(calls jsonb) returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  current_rules text := slateplane.current_rules();
  call jsonb;
  outcomes text;
begin
  for i in 0 .. jsonb_array_length(calls) - 1 loop
    call := calls->i;
    outcomes := concat(outcomes || ',',
      coalesce(slateplane.admit(call, current_rules), slateplane.read_feed(call)));
    exit when octet_length(outcomes) > 2000000;
  end loop;
  return '[' || outcomes || ']';
end $$;

-- One statement for everyone who waits on a gateway. For each {class, after} it gives the ids that
-- have changed, or null if they are many or unknown, and when a task is next due.
create or replace function slateplane.poll_classes(classes jsonb) returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  current_rules text := slateplane.current_rules();
  wanted_class int;
  after jsonb;
  head jsonb;
  ids text[];
  reports json[] := '{}';
begin
  for i in 0 .. jsonb_array_length(classes) - 1 loop
    wanted_class := classes->i->'class';
    after := classes->i->'after';
    head := slateplane.feed_head(wanted_class);
    ids := null;
    if after->'epoch' = head->'epoch' then
      select case when count(*) <= 500 then coalesce(array_agg(distinct slateplane.id_in_feed(event)), '{}') end
      into ids from (select event from slateplane.events_after(wanted_class, after, 501) event limit 501) recent;
    end if;
    reports := reports || json_build_object('head', head, 'ids', array_remove(ids, null),
      'due_at', slateplane.next_due_at(wanted_class));
  end loop;
  return json_build_object('rules', current_rules, 'classes', reports);
end $$;

create or replace function slateplane.next_due_at(wanted_class int) returns timestamptz
language plpgsql stable as $$
begin
  return (
    select min(slateplane.next_change_at(wanted_class, task_field))
    from slateplane.classes, jsonb_array_elements_text(tasks) task_field where key = wanted_class);
end $$;

-- Adds the events that time alone has brought about in the class of each call: one batch of lapses
-- and one of expiries. True if it wrote, and a read should then begin after the commit.
create or replace function slateplane.catch_up_classes(calls jsonb) returns boolean language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  wanted_class int;
  expired bigint[];
begin
  if slateplane.current_rules() is null or not slateplane.is_writable() then return false; end if;
  for wanted_class in select distinct (call->'class')::int from jsonb_array_elements(calls) call loop
    expired := array(
      select key from slateplane.records
      where class_key = wanted_class and state = 'live' and expires_at < 'infinity'
        and expires_at <= statement_timestamp()
      order by expires_at limit 200 for no key update skip locked);
    if expired <> '{}' then perform slateplane.retire_records(expired); end if;
    perform slateplane.refresh_due_tasks(wanted_class);
  end loop;
  return pg_current_xact_id_if_assigned() is not null;
end $$;

-- A trigger, so that no way of removing a record can leave followers unaware.
create or replace function slateplane.record_went() returns trigger language plpgsql as $$
declare
  expired boolean := coalesce(old.expires_at <= clock_timestamp(), false);
begin
  perform slateplane.mark_gone_record(old, slateplane.add_event(0, old.class_key, 'gone',
    json_strip_nulls(json_build_object('action', case when expired then 'expire' else 'delete' end, 'id', old.id,
      'by', case when not expired then nullif(current_setting('slateplane.deleted_by', true), '') end))::text,
    -- Its age decides when it is forgotten, so it must not start out old.
    greatest(least(old.expires_at, clock_timestamp()), clock_timestamp() - interval '1 hour')));
  return null;
end $$;

create or replace trigger record_retired after update of state on slateplane.records
for each row when (old.state = 'live' and new.state <> 'live') execute function slateplane.record_went();

create or replace trigger record_deleted after delete on slateplane.records
for each row when (old.state = 'live') execute function slateplane.record_went();

-- Deletes one batch of those events, once no cursor that still holds can be before them.
create or replace function slateplane.forget_gone_records() returns boolean language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  versions bigint[];
begin
  with forgotten as (
    delete from slateplane.events
    where ctid = any(array(select ctid from slateplane.events where record_key = 0 and slot = 'gone'
                           order by version limit 1000))
      and at < statement_timestamp() - interval '171 hours'
    returning version)
  select array_agg(version) into versions from forgotten;
  delete from slateplane.gone_marks where version = any(versions);
  return versions is not null;
end $$;

-- Gives one batch of the events that are older than the feed their class. False when none is left.
create or replace function slateplane.fill_feed() returns boolean language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  done slateplane.feed_backfill;
begin
  select * into done from slateplane.feed_backfill for update skip locked;
  if not found then return false; end if;
  with batch as (
    select record_key, slot, version from slateplane.events
    where (record_key, slot, version) > (done.record_key, done.slot, done.version)
    order by record_key, slot, version limit 2000
  ), filled as (
    update slateplane.events set class_key = (select class_key from slateplane.records where key = record_key)
    where (record_key, slot, version) in (select record_key, slot, version from batch) and xact is null
  )
  select record_key, slot, version into done from batch order by 1 desc, 2 desc, 3 desc limit 1;
  if not found then
    delete from slateplane.feed_backfill;
    return false;
  end if;
  update slateplane.feed_backfill set record_key = done.record_key, slot = done.slot, version = done.version;
  return true;
end $$;
