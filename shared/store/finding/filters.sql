-- The filters of a list. Each has a slot and a kind:
--   equal    digests: the value is one of these (a filter without a kind is this too)
--   or_zero  digests: the same for a counter, where having no value counts as 0
--   range    bounds: [[op, value], ...] all hold
--   element  values: the array holds one of these
--   set      is_set: whether there is a value
--   at_max   is_at_max: whether the record holds this counter itself, and it has reached its maximum
--   state    states: the task "field" is in one of these
--   search   terms: see search.sql
--   prefix   prefix: the id starts with this

-- Null while the index is being filled.
create or replace function slateplane.ready_index(wanted_class int, wanted_slot text, wanted_kind text)
returns slateplane.field_indexes language plpgsql stable as $$
declare
  index slateplane.field_indexes;
begin
  select * into index from slateplane.field_indexes
  where class_key = wanted_class and slot = wanted_slot and kind = wanted_kind and fill_from is null;
  return index;
end $$;

-- Adds what the functions below need: the index, and "keys" or the tokens from "low" up to "high".
-- Null if that index is not ready.
create or replace function slateplane.prepare_filter(wanted_class int, filter jsonb, grants jsonb) returns jsonb
language plpgsql stable as $$
declare
  kind text := coalesce(filter->>'kind', 'equal');
  index slateplane.field_indexes;
begin
  if kind = 'search' then return slateplane.prepare_search(wanted_class, filter, grants); end if;
  filter := filter || jsonb_build_object('kind', kind);
  if kind not in ('range', 'element', 'set') then return filter; end if;
  index := slateplane.ready_index(wanted_class, filter->>'slot', 'sort');
  if index.key is null then return case when kind = 'set' then filter end; end if;
  filter := filter || jsonb_build_object('index', index.key);
  if kind = 'element' then
    return filter || jsonb_build_object('keys',
      array(select slateplane.element_key(value) from jsonb_array_elements(filter->'values') value));
  elsif kind = 'set' then
    return filter || case when (filter->'is_set')::boolean then '{}' else '{"keys":["2"]}' end::jsonb;
  end if;
  return filter || (
    select jsonb_build_object('low', coalesce(max(token) filter (where op in ('gt', 'gte')), '1'),
                              'high', coalesce(min(token) filter (where op in ('lt', 'lte')), '2'))
    from jsonb_array_elements(prepare_filter.filter->'bounds') bound,
      lateral (select bound->>0 as op, slateplane.sort_key(slateplane.sorted_value(bound->1, index.setting)) as key) parts,
      lateral (select (case when op in ('gt', 'lte') then slateplane.token_past(key) else key end) collate "C") _ (token));
end $$;

create or replace function slateplane.sort_token(target bigint, sort_index int) returns text
language plpgsql stable as $$
begin
  return (select token from slateplane.sort_entries
          where record_key + 0 = target and index_key + 0 = sort_index limit 1);
end $$;

create or replace function slateplane.passes(target slateplane.records, filter jsonb) returns boolean
language plpgsql stable as $$
declare
  stored_digest text;
  stored_token text collate "C";
  budget slateplane.budget;
begin
  case filter->>'kind'
    when 'equal', 'or_zero', 'set' then
      select coalesce(digest, archived_digest) into stored_digest from slateplane.slots
      where record_key = target.key and slot = filter->>'slot';
      if filter->>'kind' = 'set' then return (stored_digest is not null) = (filter->'is_set')::boolean; end if;
      return coalesce(filter->'digests' ? stored_digest, filter->>'kind' = 'or_zero');
    when 'at_max' then
      budget := slateplane.budget_of(target.key, filter->>'slot');
      return (budget.holder_key = target.key and slateplane.is_spent(budget)) = (filter->'is_at_max')::boolean;
    when 'range' then
      stored_token := slateplane.sort_token(target.key, (filter->'index')::int);
      return stored_token >= filter->>'low' and stored_token < filter->>'high';
    when 'element' then
      return exists (
        select from jsonb_array_elements_text(filter->'keys') key, lateral (
          select from slateplane.sort_entries
          where index_key = (filter->'index')::int and token = slateplane.token_of(key, target.id) limit 1) entry);
    when 'state' then
      return exists (
        select from (select task from slateplane.tasks task
                     where record_key = target.key and field = filter->>'field' offset 0) own
        where filter->'states' ? slateplane.task_state(task));
    when 'search' then
      return exists (select from slateplane.score_records(filter, array[target.key], null));
    when 'prefix' then
      return starts_with(target.id, filter->>'prefix');
  end case;
end $$;

-- The first ids from "start" on that may pass. Null if the filter has no index in that order.
create or replace function slateplane.ids_passing(wanted_class int, filter jsonb, start text, most int)
returns text[] language plpgsql stable as $$
begin
  if filter->>'kind' = 'equal' then
    return array(
      select id from jsonb_array_elements_text(filter->'digests') wanted, lateral (
        select id from slateplane.slots
        where class_key = wanted_class and slot = filter->>'slot' and digest = wanted and id >= start
        order by id limit most) each_value
      order by id limit most);
  elsif filter ? 'keys' then
    return array(
      select id from jsonb_array_elements_text(filter->'keys') key, lateral (
        select id from slateplane.sort_entries
        where index_key = (filter->'index')::int and token >= slateplane.token_of(key, start)
          and token < slateplane.token_past(key)
        order by token limit most) each_key
      order by id limit most);
  end if;
  return null;
end $$;

-- The first record keys between "low" and "high" that may pass, from either end. Null if the filter
-- has no index in that order.
create or replace function slateplane.keys_passing(
  wanted_class int, filter jsonb, low bigint, high bigint, descending boolean, most int
) returns bigint[] language plpgsql stable as $$
declare
  direction int := case when descending then -1 else 1 end;
begin
  if filter->>'kind' = 'equal' then
    return array(
      select record_key from jsonb_array_elements_text(filter->'digests') wanted, lateral (
        (select record_key from slateplane.slots
         where not descending and class_key = wanted_class and slot = filter->>'slot' and digest = wanted
           and record_key between low and high order by record_key limit most)
        union all
        (select record_key from slateplane.slots
         where descending and class_key = wanted_class and slot = filter->>'slot' and digest = wanted
           and record_key between low and high order by record_key desc limit most)) each_value
      order by record_key * direction limit most);
  elsif filter->>'kind' = 'state' then
    return array(
      select record_key from (
        select record_key from jsonb_array_elements_text(filter->'states') wanted, lateral (
          (select record_key from slateplane.tasks task
           where not descending and class_key = wanted_class and field = filter->>'field' and not archived
             and slateplane.stage_of(task) = wanted and record_key between low and high
           order by record_key limit most)
          union all
          (select record_key from slateplane.tasks task
           where descending and class_key = wanted_class and field = filter->>'field' and not archived
             and slateplane.stage_of(task) = wanted and record_key between low and high
           order by record_key desc limit most)) each_state
        union
        -- A lease or a delay has ended, and the row does not say so yet.
        select record_key from slateplane.tasks task
        where class_key = wanted_class and field = filter->>'field' and not archived
          and slateplane.changes_at(task) <= statement_timestamp() and record_key + 0 between low and high) each_task
      order by record_key * direction limit most);
  end if;
  return null;
end $$;

-- The keys of all records that may pass, in no order. Null if there are more than "most", or if no
-- index can tell.
create or replace function slateplane.few_passing(wanted_class int, filter jsonb, most int)
returns bigint[] language plpgsql stable as $$
declare
  keys bigint[];
begin
  if filter->>'kind' in ('equal', 'state') then
    keys := slateplane.keys_passing(wanted_class, filter, 0, 1e18::bigint, false, most + 1);
  elsif filter ? 'keys' then
    keys := array(
      select record_key from jsonb_array_elements_text(filter->'keys') key, lateral (
        select record_key from slateplane.sort_entries
        where index_key = (filter->'index')::int and token >= key and token < slateplane.token_past(key)
        order by token limit most + 1) each_key);
  elsif filter->>'kind' = 'range' then
    keys := array(
      select record_key from slateplane.sort_entries
      where index_key = (filter->'index')::int and token >= filter->>'low' and token < filter->>'high'
      order by token limit most + 1);
  elsif filter->>'kind' = 'set' and (filter->'is_set')::boolean then
    keys := array(
      select record_key from slateplane.slots
      where class_key = wanted_class and slot = filter->>'slot' and digest is not null
      order by digest, record_key limit most + 1);
  elsif filter->>'kind' = 'search' then
    keys := array(
      select unnest(slateplane.newest_with(filter, term->>'rarest', 0, 1e18::bigint, most + 1))
      from jsonb_array_elements(filter->'terms') term limit most + 1);
  elsif filter->>'kind' = 'prefix' then
    keys := array(
      select key from (select key, id from slateplane.records
                       where class_key = wanted_class and state = 'live' and id >= filter->>'prefix'
                       order by id limit most + 1) from_prefix
      where starts_with(id, filter->>'prefix'));
  end if;
  return case when cardinality(keys) <= most then keys end;
end $$;
