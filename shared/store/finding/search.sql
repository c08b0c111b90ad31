-- Text search. A search filter has "slots", the fields that the caller may read and search, and
-- "wanted" and "unwanted", which are texts. Each text is a term: one word, or words in a row.
--
-- Ranking every record that holds a common word would take work without bound. So a search goes in
-- windows: each term brings its newest records, up to a number, and those are ranked together. The
-- next window has each term's next older ones. A rare word is thus always ranked in full, in the
-- first window, and paging still reaches every match.

-- The keys of the newest postings of a word, between two record keys. A key may repeat.
create or replace function slateplane.newest_with(search jsonb, wanted_word text, low bigint, high bigint, most int)
returns bigint[] language plpgsql stable as $$
begin
  return array(
    select record_key from jsonb_array_elements(search->'indexes') index, lateral (
      (select record_key from slateplane.postings
       where not search->'reaches' ? index::text
         and index_key = index::int and word = wanted_word and record_key between low and high
       order by record_key desc, version desc limit most)
      union all
      select unnest(slateplane.newest_within(
        (search->'class')::int, search->'reaches'->index::text, index::int, wanted_word, low, high, most))
      where search->'reaches' ? index::text) each_field
    order by record_key desc limit most);
end $$;

-- Each text as {words, rarest}. A stop word counts only in a phrase, or if there is nothing else.
create or replace function slateplane.terms_of(search jsonb, texts jsonb, language text) returns jsonb
language plpgsql stable as $$
begin
  return (
    with parsed as (
      select distinct words, is_stop_word from jsonb_array_elements_text(texts) given, lateral (
        select array_agg(word collate "C" order by place) as words, count(*) = 1 and bool_and(is_stop_word) as is_stop_word
        from slateplane.words_of(given, language, with_inner_words => false)) each_text
      where words is not null)
    select coalesce(jsonb_agg(jsonb_build_object('words', words, 'rarest',
      case when cardinality(words) = 1 then words[1] else (
        select word from (select word from unnest(words) word group by word order by length(word) desc, word limit 8) longest,
          slateplane.newest_with(search, word, 0, 1e18::bigint, 200) keys
        order by cardinality(keys), keys[200], word limit 1) end) order by words), '[]')
    from parsed where not is_stop_word or not exists (select from parsed where not is_stop_word));
end $$;

-- Adds "indexes", "terms", "excluded", and the "reaches" of the indexes that the caller may read only on some records.
-- Null while an index is being filled.
create or replace function slateplane.prepare_search(wanted_class int, search jsonb, grants jsonb) returns jsonb
language plpgsql stable as $$
declare
  indexes int[];
  language text;
  reaches jsonb;
begin
  select array_agg(index.key), min(index.setting),
    jsonb_strip_nulls(jsonb_object_agg(coalesce(index.key, 0), slateplane.reach_of(grants, wanted)))
  into indexes, language, reaches
  from jsonb_array_elements_text(search->'slots') wanted, slateplane.ready_index(wanted_class, wanted, 'search') index;
  if array_position(indexes, null) is not null then return null; end if;
  search := search || jsonb_build_object('class', wanted_class, 'indexes', indexes, 'reaches', reaches);
  return search || jsonb_build_object(
    'terms', slateplane.terms_of(search, search->'wanted', language),
    'excluded', slateplane.terms_of(search, search->'unwanted', language));
end $$;

-- The first places at which these words stand in a row, in one value or entry. More would hardly raise its score. It goes
-- along the rarest word's places, and looks for each of the others by bisection, which is what width_bucket does.
create or replace function slateplane.phrase_places(words jsonb, posting slateplane.postings) returns int[]
language plpgsql stable as $$
begin
  return array(
    with each_word as materialized (
      -- Appending nothing unpacks the stored array, once.
      select offsets, (select positions || '{}'::int[] from slateplane.postings
                       where index_key = posting.index_key and word = given.word collate "C"
                         and record_key = posting.record_key and version = posting.version) as places
      from (select word, array_agg(number::int - 1) as offsets
            from jsonb_array_elements_text(words) with ordinality as listed (word, number) group by word) given)
    select start
    from (select unnest(places) - offsets[1] as start
          from (select * from each_word order by cardinality(places) nulls first limit 1) rarest) starts
    where (select true from each_word, unnest(offsets) distance
           where places[width_bucket(start + distance, places)] is distinct from start + distance limit 1) is null
    limit 100);
end $$;

-- Where a term is in a record: at most three values or entries of each field, the newest first.
create or replace function slateplane.term_hits(search jsonb, term jsonb, target bigint)
returns table (index_key int, version bigint, places int[]) language sql stable as $$
  select hit.* from jsonb_array_elements(search->'indexes') index, lateral (
    select * from (
      select posting.index_key, posting.version,
        case when jsonb_array_length(term->'words') = 1 then positions
        else slateplane.phrase_places(term->'words', posting) end as places
      from slateplane.postings posting
      where posting.index_key = index::int and word = term->>'rarest' and record_key = target
      order by posting.version desc limit 1000) each_entry
    where places <> '{}' and slateplane.is_within(target, search->'reaches'->index::text) limit 3) hit
$$;

-- Those of the records that match, with their scores. "windows" has [weight, low, high] for each term.
-- A record belongs to the first window that has it for one of the terms that it holds.
create or replace function slateplane.score_records(search jsonb, keys bigint[], windows jsonb)
returns table (record_key bigint, score float8) language plpgsql stable as $$
begin
  return query
    select key, sum(weight * (1 + hits / (hits + 2.0)))::float8
    from (select term, coalesce((windows->(number::int - 1)->0)::float8, 1) as weight,
                 (windows->(number::int - 1)->1)::bigint as low, (windows->(number::int - 1)->2)::bigint as high
          from jsonb_array_elements(search->'terms') with ordinality as terms (term, number) offset 0) terms,
      unnest(keys) key,
      lateral (select sum(cardinality(places)) as hits from slateplane.term_hits(search, term, key)) counted
    where hits > 0
    group by key
    having bool_or(key >= low) is not false and bool_or(key > high) is not true and not exists (
      select from jsonb_array_elements(search->'excluded') unwanted, slateplane.term_hits(search, unwanted, key));
end $$;

-- How many postings each term brings to a window, so that scoring takes about 20,000 look-ups at most.
create or replace function slateplane.window_size(search jsonb) returns int language sql immutable as $$
  select greatest(5, least(1000, 20000 / greatest(1, jsonb_array_length(search->'terms')
    * jsonb_array_length(search->'indexes')
    * (select sum(jsonb_array_length(term->'words'))
       from jsonb_array_elements((search->'terms') || (search->'excluded')) term))))
$$;

-- The windows after these, or with null the first ones. A term's weight is fixed then: the fewer
-- postings it has, the more it counts. Null if no term has any older ones.
create or replace function slateplane.next_windows(search jsonb, windows jsonb) returns jsonb
language plpgsql stable as $$
declare
  size int := slateplane.window_size(search);
begin
  return (
    select case when windows is null or bool_or(keys <> '{}') then coalesce(jsonb_agg(jsonb_build_array(
      coalesce(earlier->0, to_jsonb(round(1 / ln(2.0 + cardinality(keys)), 3))), coalesce(keys[size], 0), high)
      order by number), '[]') end
    from jsonb_array_elements(search->'terms') with ordinality as terms (term, number),
      lateral (select windows->(number::int - 1)) _ (earlier),
      lateral (select greatest(coalesce((earlier->1)::bigint - 1, 9e15::bigint), 0)) __ (high),
      slateplane.newest_with(search, term->>'rarest', 0, high, size) keys);
end $$;

-- The tokens of a window's matches from "start" on, best first and then newest first. With "narrowed",
-- the few records that pass another filter, those are ranked in place of the window's.
create or replace function slateplane.ranked_tokens(search jsonb, windows jsonb, narrowed bigint[], start text)
returns text[] language plpgsql stable as $$
declare
  -- The windows hold this many unless records have changed since they were chosen.
  most int := 4 * slateplane.window_size(search);
  keys bigint[] := array(
    select unnest(narrowed)
    union
    select unnest(slateplane.newest_with(search, term->>'rarest',
      (windows->(number::int - 1)->1)::bigint, (windows->(number::int - 1)->2)::bigint, most))
    from jsonb_array_elements(search->'terms') with ordinality as terms (term, number) where narrowed is null);
  descending constant jsonb := '{"descending":true}';
begin
  return array(
    select token from slateplane.score_records(search, keys, windows), lateral (
      select (slateplane.number_token((score * 1e6)::bigint + 1, descending)
              || slateplane.number_token(record_key, descending)) collate "C") _ (token)
    where token >= start order by token);
end $$;

-- The text around the first place of the record's weightiest term, as {slot, text}. "bytes" is how
-- much had to be read for it.
create or replace function slateplane.snippet(search jsonb, windows jsonb, target bigint, out part json, out bytes int)
language plpgsql stable as $$
declare
  hit record;
  hit_slot text;
  whole text;
  first_shown int;
begin
  select each_hit.* into hit
  from (select term from jsonb_array_elements(search->'terms') with ordinality as terms (term, number)
        order by windows->(number::int - 1)->0 desc, number) by_weight,
    slateplane.term_hits(search, term, target) each_hit
  limit 1;
  hit_slot := (select slot from slateplane.field_indexes where key = hit.index_key);
  whole := slateplane.text_of(case when hit.version = 0
    then (select body from slateplane.slots where record_key = target and slot = hit_slot)
    else (select body from slateplane.events where record_key = target and slot = hit_slot and version = hit.version) end);
  bytes := octet_length(whole);
  whole := slateplane.without_terminal_codes(whole);
  first_shown := case when length(whole) <= 160 then 1 else greatest(1,
    regexp_instr(whole collate "C", slateplane.word_pattern(), 1, hit.places[1]) - 50) end;
  part := json_build_object('slot', hit_slot, 'text', substr(whole, first_shown, 160),
    'is_cut_before', first_shown > 1, 'is_cut_after', length(whole) >= first_shown + 160);
end $$;
