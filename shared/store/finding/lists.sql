-- A page of a class's records. filters.sql has its filters, and candidates.sql its orders.

-- A record as a list gives it: with its place in the order, and what else the call asks for.
create or replace function slateplane.listed_json(call jsonb, target slateplane.records, token text, snippet json)
returns text language plpgsql stable as $$
declare
  updated_at timestamptz;
begin
  if (call->'with_updated_at')::boolean then updated_at := (slateplane.last_change(call, target.key)).at; end if;
  return concat('{"token":', to_json(token), ',"updated_at":' || to_json(updated_at), ',"snippet":' || snippet, ',',
    substr(slateplane.record_json(call, target), 2));
end $$;

-- The call with its filters and its order prepared. Null if an index that it needs is not ready.
create or replace function slateplane.prepare_list(call jsonb) returns jsonb language plpgsql stable as $$
declare
  wanted_class int := call->'class';
  ordering jsonb := coalesce(call->'order', '{"by":"id"}');
  filters jsonb := '[]';
  filter jsonb;
begin
  if ordering->>'by' = 'updated' and exists (select from slateplane.feed_backfill) then return null; end if;
  if ordering->>'by' = 'field' then
    ordering := ordering || jsonb_build_object('index', (slateplane.ready_index(wanted_class, ordering->>'slot', 'sort')).key);
    if ordering->>'index' is null then return null; end if;
  end if;
  for i in 0 .. jsonb_array_length(call->'filters') - 1 loop
    filter := slateplane.prepare_filter(wanted_class, call->'filters'->i, call->'grants');
    if filter is null then return null; end if;
    if filter->>'kind' = 'search' then call := call || jsonb_build_object('search', filter); end if;
    if filter->>'kind' = 'range' and filter->'index' = ordering->'index' then
      ordering := ordering || jsonb_build_object('low', filter->'low', 'high', filter->'high');
    end if;
    -- Ranking has matched the search already.
    continue when filter->>'kind' = 'search' and ordering->>'by' = 'rank';
    filters := filters || filter;
  end loop;
  -- Even an empty prefix helps the order of changes: a small class is sorted, and its events skipped.
  if ordering->>'by' = 'updated' or ordering->>'by' <> 'id' and call->>'prefix' <> '' then
    filters := filters || jsonb_build_object('kind', 'prefix', 'prefix', call->'prefix');
  end if;
  return call || jsonb_build_object('filters', filters, 'order', ordering);
end $$;

-- Adds the passing records at these tokens to a page. "next" is the first token that it left.
create or replace function slateplane.fill_page(
  call jsonb, tokens text[], windows jsonb, inout page text[], inout bytes bigint, inout checks_left int, out next text
) language plpgsql stable as $$
declare
  filters jsonb := call->'filters';
  token text;
  target slateplane.records;
  snippet json;
  has_dependencies boolean := call ? 'with_tasks'
    and exists (select from slateplane.depended_tasks where class_key = (call->'class')::int);
  snippet_bytes int := 0;
begin
  <<each_token>>
  foreach token in array tokens loop
    -- An id comes twice while an expired record of it awaits the sweep.
    continue when token = next;
    next := token;
    if checks_left <= 0 then return; end if;
    checks_left := checks_left - 1;
    target := slateplane.record_at(call, token);
    continue when target.key is null or not slateplane.is_within(target.key, call->'reach');
    for i in 0 .. jsonb_array_length(filters) - 1 loop
      checks_left := checks_left - coalesce(jsonb_array_length(filters->i->'terms'), 1);
      continue each_token when slateplane.passes(target, filters->i) is not true;
    end loop;
    if cardinality(page) = (call->'limit')::int or bytes > 5000000 then return; end if;
    if call ? 'search' then
      select * into snippet, snippet_bytes from slateplane.snippet(call->'search', windows, target.key);
    end if;
    page := page || slateplane.listed_json(call, target, token, snippet);
    bytes := bytes + octet_length(page[cardinality(page)]) + snippet_bytes;
    -- A task's state takes a look at each of its dependencies, so a page has room for 20,000 of those.
    if has_dependencies then
      bytes := bytes + 250 * (select count(*) from slateplane.dependencies where record_key = target.key);
    end if;
  end loop;
  next := null;
end $$;

-- The records, and the token at which the next page starts. The work is bounded, so a page may be short.
create or replace function slateplane.page_in_order(call jsonb, out page text[], out next text)
language plpgsql stable as $$
declare
  size int := (call->'limit')::int + 1;
  bytes bigint := 0;
  checks_left int := 5000 + size * (jsonb_array_length(call->'filters') + 1);
  -- Each value of a filter brings a chunk's worth of index entries.
  largest int := greatest(size, 8000 / greatest(2, (
    select sum(coalesce(jsonb_array_length(filter->'digests'), 1)) from jsonb_array_elements(call->'filters') filter)));
  entries_left int := 2 * largest;
  start text := call->>'start';
  chunk record;
begin
  page := '{}';
  if start = '' and slateplane.runs_down(call->'order') then start := '3'; end if;
  loop
    chunk := slateplane.next_chunk(call, call->'filters', start, size);
    if call->'order'->>'by' = 'id' and call->>'prefix' <> '' then
      chunk.tokens := array(select id from unnest(chunk.tokens) id where starts_with(id, call->>'prefix'));
      if not starts_with(chunk.reach, call->>'prefix') then chunk.reach := null; end if;
    end if;
    select * into page, bytes, checks_left, next
    from slateplane.fill_page(call, chunk.tokens, null, page, bytes, checks_left);
    exit when next is not null;
    next := chunk.reach;
    entries_left := entries_left - size;
    exit when next is null or entries_left <= 0;
    start := next;
    size := least(size * 4, largest);
  end loop;
end $$;

-- The same for a search by rank, within one window. "windows" are this page's and "next_windows" the
-- next one's. If another filter passes few records, all of those are ranked in one window.
create or replace function slateplane.page_by_rank(
  call jsonb, out page text[], out next text, out windows jsonb, out next_windows jsonb, out is_narrowed boolean
) language plpgsql stable as $$
declare
  search jsonb := call->'search';
  is_first boolean := call->'windows' is null;
  most int := least(1000, slateplane.window_size(search) * jsonb_array_length(search->'terms'));
  narrowed bigint[];
begin
  windows := coalesce(call->'windows', slateplane.next_windows(search, null));
  -- Whether few pass would tell of records beyond the caller's reach.
  if not call ? 'reach' and (is_first or (call->'is_narrowed')::boolean) then
    select keys into narrowed
    from jsonb_array_elements(call->'filters') filter,
      slateplane.few_passing((call->'class')::int, filter, case when is_first then most else 4 * most end) keys
    where keys is not null limit 1;
    -- They have become many since the first page.
    if narrowed is null and not is_first then return; end if;
  end if;
  is_narrowed := narrowed is not null;
  if is_narrowed then
    windows := to_jsonb(array(select jsonb_set(own, '{1}', '0') from jsonb_array_elements(windows) own));
  end if;
  select filled.page, filled.next into page, next from slateplane.fill_page(
    call, slateplane.ranked_tokens(search, windows, narrowed, call->>'start'), windows, '{}', 0, 20000) filled;
  next_windows := case when next is not null then windows
                       when not is_narrowed then slateplane.next_windows(search, windows) end;
  if next_windows is not null then next := coalesce(next, ''); end if;
end $$;

create or replace function slateplane.list_records(call jsonb) returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  refusal text := slateplane.admit(call);
  page text[];
  next text;
  ranking json;
begin
  if refusal is not null then return refusal; end if;
  call := slateplane.prepare_list(call);
  if call is null then return '{"refused":"index_unfinished"}'; end if;
  if call->'order'->>'by' = 'rank' then
    select ranked.page, ranked.next,
      json_build_object('windows', windows, 'next_windows', next_windows, 'is_narrowed', is_narrowed)
    into page, next, ranking from slateplane.page_by_rank(call) ranked;
    if page is null then return '{"refused":"search_outdated"}'; end if;
  else
    select * into page, next from slateplane.page_in_order(call);
  end if;
  return concat('{"ok":{"records":[', array_to_string(page, ','), '],"next":', coalesce(to_json(next)::text, 'null'),
    ',"ranking":' || ranking, ',"head":', slateplane.feed_head((call->'class')::int), '}}');
end $$;
