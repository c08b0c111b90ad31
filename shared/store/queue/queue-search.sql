-- Finding candidates for claim-next, without locks. A task's place in the queue is its rank and then its record's key.

create or replace function slateplane.has_attempts_left(task slateplane.tasks, call slateplane.call) returns boolean
language sql immutable as $$
  select task.attempts - task.attempts_at_reopen < call.max_attempts
$$;

-- Whether a claim may pass over ready tasks. The number is MOST_ATTEMPTS of queue.ts, which stands for any.
create or replace function slateplane.is_selective(call slateplane.call) returns boolean language sql immutable as $$
  select call.filters <> '[]' or call.max_attempts < 2147483647
$$;

create or replace function slateplane.matches_filters(task slateplane.tasks, call slateplane.call) returns boolean
language sql stable as $$
  select slateplane.has_attempts_left(task, call)
    and (call.filters = '[]' or slateplane.is_selected(task.record_key, call.filters))
$$;

create or replace function slateplane.matches_call(task slateplane.tasks, call slateplane.call) returns boolean
language sql stable as $$
  select slateplane.matches_filters(task, call) and slateplane.is_within(task.record_key, call.reach)
$$;

-- The first record from this key on that may pass the filters, by the index of values. Null if there is none.
create or replace function slateplane.skip_to_match(call slateplane.call, from_key bigint) returns bigint
language plpgsql stable as $$
begin
  for i in 0 .. jsonb_array_length(call.filters) - 1 loop
    select min((
      select record_key from slateplane.slots
      where class_key = call.class and slot = call.filters->i->>'slot' and digest = wanted and record_key >= from_key
      order by record_key limit 1))
    into from_key from jsonb_array_elements_text(call.filters->i->'digests') wanted;
    exit when from_key is null;
  end loop;
  return from_key;
end $$;

-- Up to "wanted" ready tasks after a place that may match the call, and the place that it got to. It steps through the
-- queue and the filters' values by turns, so the work follows the rarest. It gives up after most_steps in vain, unless
-- that is null. Without sorting, the plan can only follow tasks_ready.
create or replace function slateplane.search_queue(
  call slateplane.call, wanted int, most_steps int,
  inout place slateplane.queue_place, out targets bigint[], out gave_up boolean
) language plpgsql stable set enable_sort = off as $$
declare
  has_filters boolean := call.filters <> '[]';
  end_of_rank constant bigint := 9223372036854775807;
  steps int := 0;
  step slateplane.queue_place[];
  fresh bigint[];
  matching_key bigint;
begin
  targets := '{}';
  loop
    steps := steps + 1;
    gave_up := steps > most_steps;
    exit when gave_up;
    select array_agg(row(rank, record_key)::slateplane.queue_place),
      array_agg(record_key) filter (where is_fresh)
    into step, fresh
    from (select rank, record_key, slateplane.has_attempts_left(task, call) as is_fresh from slateplane.tasks task
          where class_key = call.class and field = call.field and (rank, record_key) > (place.rank, place.record_key)
            and slateplane.is_queued(task)
          order by rank, record_key limit case when has_filters then 1 else wanted - cardinality(targets) end) ahead;
    exit when step is null;
    place := step[cardinality(step)];
    continue when fresh is null;

    matching_key := case when has_filters then slateplane.skip_to_match(call, place.record_key) else place.record_key end;
    if matching_key = place.record_key then
      targets := targets || fresh;
      exit when cardinality(targets) = wanted;
      steps := 0;
    else
      place.record_key := coalesce(matching_key - 1, end_of_rank);
    end if;
  end loop;
end $$;

-- The same in a filtered queue, in one step.
create or replace function slateplane.search_filtered_queue(
  wanted_queue int, hashes bigint[], wanted int,
  inout place slateplane.queue_place, out targets bigint[], out gave_up boolean
) language plpgsql stable as $$
declare
  step slateplane.queue_place[] := array(
    select row(entry.rank, entry.record_key)::slateplane.queue_place
    from (select distinct unnest(hashes)) given (hash), lateral (
      select rank, record_key from slateplane.queue_entries
      where queue_key = wanted_queue and values_hash = hash and (rank, record_key) > (place.rank, place.record_key)
      order by rank, record_key limit wanted) entry
    order by entry.rank, entry.record_key limit wanted);
begin
  place := coalesce(step[cardinality(step)], place);
  targets := array(select record_key from unnest(step));
end $$;

-- The place before the next ready task that may be no orphan. It asks once for each parent, and not for each child: if the
-- newest of a parent's open children is an orphan, they all are.
create or replace function slateplane.past_orphans(call slateplane.call, inout place slateplane.queue_place)
language plpgsql stable as $$
declare
  batch constant int := 2000;
  reached record;
begin
  loop
    with ahead as materialized (
      select rank, record_key, link.parent_key, link.parent_field
      from (select rank, record_key from slateplane.tasks task
            where class_key = call.class and field = call.field and (rank, record_key) > (place.rank, place.record_key)
              and slateplane.is_queued(task)
            order by rank, record_key limit batch) task
        left join lateral (
          select parent_key, parent_field from slateplane.children
          where record_key = task.record_key and has_ended is not true limit 1) link on true
    ), runs as (
      select min(array[rank, record_key]) as first, max(array[rank, record_key]) as last,
        slateplane.why_orphan(max(record_key) filter (where parent_key is not null), statement_timestamp()) as fate
      from ahead group by parent_key, parent_field
    )
    select min(first) filter (where fate is null) as live, max(last) as last into reached from runs;
    if reached.live is not null then place := row(reached.live[1], reached.live[2] - 1); end if;
    exit when reached.live is not null or reached.last is null;
    place := row(reached.last[1], reached.last[2]);
  end loop;
end $$;
