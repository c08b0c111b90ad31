-- The rows that the routines hand to each other. This file is installed first.

create type slateplane.write as (slot text, body text, digest text, add bigint);
create type slateplane.premise as (slot text, version bigint);
-- Without a version, any live lease of the caller's will do.
create type slateplane.fence as (field text, version bigint);
-- "path" is where the request has the ids. "siblings" are those of them that the same call creates.
create type slateplane.new_dependencies as (slot text, ids text[], path text, siblings text[]);

-- A change, as the gateway has planned it. The typed callers beside each routine say which columns it takes.
create type slateplane.call as (
  -- Where it is in its statement, what it locks (a Lock of routine.ts), and whether it may wait for that.
  place int, round int, routine text, lock text, may_wait boolean,
  -- Who calls, and by which rules the gateway has judged it.
  owner text, rules text, proof text,
  -- The trace that a record which it creates is to keep.
  traceparent text,
  -- For a caller with a limited role: see records/grants.sql.
  grants jsonb, assumed_roles jsonb, needed_roles jsonb, reach jsonb,
  -- Digests of the idempotency key and of the request.
  retry_key text, request text, gives_leases boolean,
  -- For the lease tokens of a claim or a renewal, and for the children that a token makes.
  token_hashes text[], claimer text, family jsonb,
  -- Its record. The key is filled in once the record is locked.
  class int, id text, record_key bigint,
  -- What must hold.
  fences slateplane.fence[], premises slateplane.premise[], checkpoints text[], approvals text[],
  dependencies slateplane.new_dependencies[],
  -- What it stores.
  writes slateplane.write[], has_adds boolean, event text, upload uuid, upload_bytes bigint,
  -- For a task.
  field text, version bigint, seconds float8, ending text, reopen text[], reopen_event text, claim_key text,
  -- For a step or a wait, for the creations of children, and for each of those.
  step text, wait jsonb, children jsonb, link slateplane.children, is_id_made boolean,
  -- For a call to an upstream.
  reserve bigint,
  -- For a queue.
  filters jsonb, max_attempts int, most int, is_last_try boolean, is_paused boolean,
  -- For a creation, for a deletion, and for the audit log.
  tasks text[], done text[], done_event text, ttl float8, archives boolean, slots text[], operator text, audit jsonb,
  -- What its answer is to show of a record, and the bytes that a conflict may spend on present values.
  content jsonb, room int
);

create type slateplane.claim as (id text, task slateplane.tasks, record text, traceparent text);

-- How a call ended. outcomes.sql lists the codes, and the columns that each uses.
create type slateplane.outcome as (
  place int, code text, record_key bigint, at timestamptz, versions bigint[], task slateplane.tasks,
  claims slateplane.claim[], stale slateplane.premise[], names text[], dependencies slateplane.new_dependencies,
  reply text,
  -- For a refusal of children: the place of the one that caused it.
  child int
);

create type slateplane.event as (
  record_key bigint, class_key int, slot text, version bigint, at timestamptz, body text
);

-- A counter, on the record that holds it. "maximum" is null if it has none.
create type slateplane.budget as (
  holder_key bigint, class_key int, id text, slot text, version bigint, value bigint, maximum bigint
);

create type slateplane.task_key as (record_key bigint, class_key int, field text);

-- A task's place in its queue.
create type slateplane.queue_place as (rank float8, record_key bigint);

-- "ending" is released, done, failed, abandoned, waiting, cancelled, reopened or resumed.
create type slateplane.lease_end as (
  record_key bigint, class_key int, field text, ending text, event text, delay_seconds float8, wait jsonb
);
