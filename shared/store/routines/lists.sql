-- Revised 2026-12-25T10:21:57.121Z (44aad001). "npm run format" writes this line.
-- The least id from "start" on that may match. Each filter skips ahead in its own index to where the last one
-- stopped, so the work follows the rarest filter. The result matches them all if it equals "start".
create or replace function slateplane.next_id(call jsonb, start text) returns text language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  filter jsonb;
begin
  if (call->'archived')::boolean then
    return (select id from slateplane.records where class_key = wanted_class and id >= start and state = 'archived'
            order by id limit 1);
  elsif call->'filters' = '[]' then
    return (select id from slateplane.records where class_key = wanted_class and id >= start and state = 'live'
            order by id limit 1);
  end if;
  for i in 0 .. jsonb_array_length(call->'filters') - 1 loop
    filter := call->'filters'->i;
    select min((select id from slateplane.slots
                where class_key = wanted_class and slot = filter->>'slot' and digest = wanted and id >= start
                order by id limit 1))
    into start from jsonb_array_elements_text(filter->'digests') wanted;
    exit when start is null;
  end loop;
  return start;
end $$;

create or replace function slateplane.matches(target bigint, filters jsonb) returns boolean language plpgsql stable as $$
begin
  for i in 0 .. jsonb_array_length(filters) - 1 loop
    perform from slateplane.slots where record_key = target and slot = filters->i->>'slot'
      and filters->i->'digests' ? coalesce(digest, archived_digest);
    if not found then return false; end if;
  end loop;
  return true;
end $$;

-- A page in id order, and the id at which the next one starts. The search is bounded, so a page may be short.
create or replace function slateplane.list_records(call jsonb) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  refusal text := slateplane.admit(call);
  candidate text := call->>'start';
  target slateplane.records;
  page text[] := '{}';
  one text;
  bytes bigint := 0;
  -- Expired records that no sweep has moved to the archive yet, and the first of them that is still ahead.
  unswept text[] collate "C";
  ahead int := 1;
begin
  if refusal is not null then return refusal; end if;
  if (call->'archived')::boolean then
    unswept := array(
      with due as materialized (
        select class_key, id from slateplane.records where state <> 'archived' and expires_at <= statement_timestamp())
      select distinct id from due where class_key = (call->'class')::int and id >= candidate order by id limit 10001);
  end if;
  for step in 1 .. 10000 loop
    while unswept[ahead] < candidate loop ahead := ahead + 1; end loop;
    candidate := least(slateplane.next_id(call, candidate), unswept[ahead]);
    if candidate is null or not starts_with(candidate, call->>'prefix') then
      candidate := null;
      exit;
    end if;
    target := slateplane.find_record(call, candidate);
    if target.key is not null and slateplane.matches(target.key, call->'filters') then
      exit when cardinality(page) = (call->'limit')::int or bytes > 5000000;
      one := slateplane.record_json(call, target);
      page := page || one;
      bytes := bytes + octet_length(one);
    end if;
    -- The least text that sorts after it.
    candidate := candidate || chr(1);
  end loop;
  return concat('{"ok":{"records":[', array_to_string(page, ','), '],"next":',
    coalesce(to_json(candidate)::text, 'null'), ',"head":', slateplane.feed_head((call->'class')::int), '}}');
end $$;
