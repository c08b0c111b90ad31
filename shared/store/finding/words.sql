-- How text becomes words, for the index and for a search alike.

-- Without a terminal's escape sequences. Colours take no room, and the others part words.
create or replace function slateplane.without_terminal_codes(given text) returns text language sql immutable as $$
  select regexp_replace(
    regexp_replace(given collate "C", $r$(?:\e\[|\u009b)[0-?]*[mK]|\e[()][0AB]$r$, '', 'g'),
    $r$(?:\e\[|\u009b)[0-?]*[ -/]*[@-~]|\e[78DEM]$r$, ' ', 'g')
$$;

-- The text as a reader sees it, with one spelling for each letter.
create or replace function slateplane.plain_text(given text) returns text language plpgsql immutable as $$
declare
  -- Soft hyphens, joiners, direction marks, variation selectors, and the optional marks of Hebrew and Arabic.
  unseen constant text := $r$[\u00ad\u034f\u200d-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff$r$
    || $r$\U000e0000-\U000e01ef\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u061c\u0640\u064b-\u0652\u0670]$r$;
  -- Normalising spells these as letters or digits, which would join their neighbours: the trade mark
  -- sign, superscripts, fractions, circled numbers and units.
  spelt_out constant text := $r$[\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u207f\u20a8\u2100\u2101\u2103\u2105\u2106$r$
    || $r$\u2109\u2116\u2120-\u2122\u213b\u2150-\u215f\u2460-\u249b\u3200-\u33ff\U0001f16a-\U0001f16c]$r$;
  -- Used as quotes. Normalising would put them on the next word.
  lone_accents constant text := $r$[\u00a8\u00af\u00b4\u00b8\u02d8-\u02dd]$r$;
  plain text collate "C" := slateplane.without_terminal_codes(given);
begin
  if octet_length(plain) = length(plain) then return plain; end if;
  plain := regexp_replace(plain, unseen, '', 'g');
  plain := regexp_replace(plain, spelt_out, $r$ \& $r$, 'g');
  return normalize(regexp_replace(plain, lone_accents, ' ', 'g'), nfkc);
end $$;

-- Lower case for every script, whatever the database's locale.
create or replace function slateplane.fold_case(word text) returns text language plpgsql stable as $$
begin
  if octet_length(word) = length(word) then return lower(word collate "C"); end if;
  -- In lower case, Turkish's dotted capital would be an i with a second dot.
  word := replace(word, chr(304), 'I');
  if to_regcollation('pg_catalog.pg_unicode_fast') is not null then
    return lower(upper(word collate pg_catalog.pg_unicode_fast));
  elsif to_regcollation('pg_catalog."und-x-icu"') is not null then
    return lower(upper(word collate pg_catalog."und-x-icu"));
  elsif to_regcollation('pg_catalog."C.utf8"') is not null then
    return lower(upper(word collate pg_catalog."C.utf8"));
  end if;
  return lower(word collate "default");
end $$;

-- A word is a run of anything but spaces, punctuation and symbols. In Thai, Lao, Myanmar, Khmer,
-- Japanese and Chinese, which have no spaces, each character is a word. So is each syllable of
-- Korean, which joins particles to words, and each emoji.
create or replace function slateplane.word_pattern() returns text language sql immutable as $$
  select '[' || alone || ']|[^' || separators || alone || ']+'
  from (values (
    $r$\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2600-\u27bf\u3040-\u31ff\u3400-\u9fff$r$
      || $r$\uac00-\ud7ff\uf900-\ufaff\U0001f000-\U0001faff\U00020000-\U0003ffff$r$,
    $r$\u0001-\u002f\u003a-\u0040\u005b-\u0060\u007b-\u00bf\u00d7\u00f7\u02bc\u055a-\u055f\u0589\u058a$r$
      || $r$\u05be\u05c0\u05c3\u05f3\u05f4\u060c\u061b\u061f\u066a-\u066d\u06d4\u0964\u0965\u0970\u0f04-\u0f14$r$
      || $r$\u1360-\u1368\u2000-\u2bff\u2e00-\u2e7f\u3000-\u303f\ue000-\uf8ff\ufd3e\ufd3f\ufe00-\ufe6f\ufeff$r$
      || $r$\ufff9-\ufffd\U000f0000-\U0010ffff$r$
  )) ranges (alone, separators)
$$;

-- The words that hide in one: the parts of a name like TimeoutError, and what follows an escape that is
-- spelt out, like \n, %20 or [31m. The word comes with the sign before it, if that may begin an escape.
create or replace function slateplane.inner_words(signed text) returns text[] language plpgsql immutable as $$
begin
  return array(
    select parts[1] from regexp_matches(signed collate "C",
      $r$^(?:\\(?:[nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})|%[0-9a-fA-F]{2}|[[;][0-9]+m)(..+)$r$) parts
    union
    select parts[1] from regexp_matches(signed collate "C", '[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]{2,}', 'g') parts
    -- Digits amid the letters mark a hash or base64, whose parts mean nothing.
    where signed collate "C" ~ '^[^A-Za-z0-9]?[A-Za-z]+[0-9]*$' and signed collate "C" ~ '[a-z][A-Z]|[A-Z]{2}[a-z]{2}');
end $$;

-- The stems of a text's words. A stop word, such as "the", stays as it is, so phrases are exact.
-- The index also has inner words, at the place of the word that holds them.
create or replace function slateplane.words_of(given text, language text, with_inner_words boolean)
returns table (word text, place int, is_stop_word boolean) language plpgsql stable as $$
declare
  stemmer regdictionary := 'pg_catalog.' || case language when 'simple' then language else language || '_stem' end;
  pattern text := $r$[\\%[;]?(?:$r$ || slateplane.word_pattern() || ')';
begin
  return query
    select coalesce(stems[1], spelt), number::int, stems = '{}'
    from regexp_matches(slateplane.plain_text(given) collate "C", pattern, 'g') with ordinality as matched (parts, number),
      left(parts[1], 101) signed,
      unnest(ltrim(signed, $r$\%[;$r$) || case
        when with_inner_words and signed ~ $r$^[\\%[;]|.[A-Z]$r$ then slateplane.inner_words(signed) end) written,
      lateral (select left(slateplane.fold_case(written), 100) offset 0) folded (spelt),
      lateral (select ts_lexize(stemmer, spelt) offset 0) stemmed (stems);
end $$;

-- What is searched of an event's value: a string, or the strings and numbers inside an entry.
create or replace function slateplane.text_of(event_body text) returns text language sql immutable as $$
  select string_agg(leaf #>> '{}', ' ')
  from jsonb_path_query(event_body::jsonb->'value',
                        'strict $.** ? (@.type() == "string" || @.type() == "number")') leaf
$$;

-- It touches only the words whose places have changed, so adding to a long text writes little.
create or replace function slateplane.store_postings(
  index slateplane.field_indexes, target bigint, entry_version bigint, event_body text
) returns void language plpgsql as $$
begin
  with changed as materialized (
    select word, stored.address, wanted.positions
    from (select word collate "C", array_agg(distinct place order by place)
          from slateplane.words_of(slateplane.text_of(event_body), index.setting, with_inner_words => true)
          group by 1) wanted (word, positions)
      full join (select word, ctid as address, positions from slateplane.postings
                 where record_key + 0 = target and index_key + 0 = index.key and version = entry_version
                 offset 0) stored using (word)
    where wanted.positions is distinct from stored.positions
  ), removed as (
    delete from slateplane.postings where ctid = any(array(select address from changed where positions is null))
  )
  insert into slateplane.postings (record_key, version, index_key, word, positions)
  select target, entry_version, index.key, word, positions from changed where positions is not null
  on conflict (index_key, word, record_key, version) do update set positions = excluded.positions;
end $$;
