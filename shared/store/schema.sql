-- Today's tables, for reading. Generated from the migrations and the routines by: npm run schema
-- The migrations say what the columns mean, and the functions are in the .sql files of the folders beside this one.

create sequence slateplane.versions as bigint;

create table slateplane.api_keys (
  id text not null,
  name text not null,
  hash text not null,
  created_at timestamp with time zone not null default now(),
  revoked_at timestamp with time zone,
  constraint api_keys_pkey primary key (id),
  constraint api_keys_hash_key unique (hash)
);
create trigger rules_changed after delete or update on slateplane.api_keys for each row execute function slateplane.rules_changed();
alter table slateplane.api_keys enable always trigger rules_changed;

create table slateplane.audit (
  key bigint not null generated always as identity,
  at timestamp with time zone not null default now(),
  operator text not null,
  action text not null,
  details text not null,
  constraint audit_pkey primary key (key)
);

create table slateplane.children (
  record_key bigint not null,
  class_key integer not null,
  field text collate "C" not null,
  parent_key bigint not null,
  parent_field text collate "C" not null,
  name text collate "C" not null,
  position integer not null,
  root_key bigint not null,
  depth integer not null,
  has_ended boolean not null default false,
  constraint children_pkey primary key (record_key)
);
create index children_by_name on slateplane.children using btree (name, parent_key, parent_field, record_key);
create index children_in_order on slateplane.children using btree (parent_key, parent_field, record_key);
create index children_open on slateplane.children using btree (parent_key, parent_field) where not has_ended;

create table slateplane.claim_log (
  class_key integer not null,
  field text collate "C" not null,
  group_key text collate "C" not null,
  at timestamp with time zone not null,
  claims integer not null,
  total bigint not null,
  expires_at timestamp with time zone not null,
  constraint claim_log_pkey primary key (class_key, field, group_key, at)
);
create index claim_log_due on slateplane.claim_log using btree (expires_at);

create table slateplane.class_rules (
  class_key integer not null,
  definition jsonb,
  idle_seconds double precision,
  keep_archive_seconds double precision,
  has_waits boolean not null default false,
  constraint class_rules_pkey primary key (class_key)
);

create table slateplane.classes (
  key integer not null generated always as identity,
  name text not null,
  namespace text not null,
  source text not null,
  uid text,
  spec text not null,
  archives boolean not null,
  tasks jsonb not null,
  unqueued_after bigint,
  deleted_at timestamp with time zone,
  limiting_fields jsonb not null default '[]'::jsonb,
  constraint classes_pkey primary key (key),
  constraint classes_name_namespace_key unique (name, namespace),
  constraint classes_source_check check (source = any (array['file'::text, 'cluster'::text]))
);
create unique index classes_live_name on slateplane.classes using btree (name) where deleted_at is null;
create trigger class_indexes_changed after insert or update of spec on slateplane.classes for each row execute function slateplane.class_indexes_changed();
create trigger class_saved after insert or update of spec on slateplane.classes for each row execute function slateplane.class_saved();
create trigger class_schedules_changed after insert or update of spec, deleted_at on slateplane.classes for each row execute function slateplane.class_schedules_changed();
create trigger note_limiting_fields before insert or update of spec on slateplane.classes for each row execute function slateplane.note_limiting_fields();
create trigger rules_changed after insert or delete or update of spec, deleted_at on slateplane.classes for each row execute function slateplane.rules_changed();
alter table slateplane.classes enable always trigger rules_changed;

create table slateplane.cluster_keys (
  thumbprint text not null,
  prefix text not null,
  kid text not null,
  jwk text not null,
  constraint cluster_keys_pkey primary key (thumbprint),
  constraint cluster_keys_prefix_fkey foreign key (prefix) references slateplane.clusters(prefix) on delete cascade
);
create index cluster_keys_by_kid on slateplane.cluster_keys using btree (kid);

create table slateplane.cluster_objects (
  prefix text not null,
  kind text not null,
  uid text not null,
  pods_listed boolean not null,
  gone_at timestamp with time zone,
  constraint cluster_objects_pkey primary key (prefix, kind, uid),
  constraint cluster_objects_kind_check check (kind = any (array['account'::text, 'pod'::text])),
  constraint cluster_objects_prefix_fkey foreign key (prefix) references slateplane.clusters(prefix) on delete cascade
);
create index cluster_objects_gone on slateplane.cluster_objects using btree (prefix, gone_at) where gone_at is not null;

create table slateplane.clusters (
  prefix text not null,
  uid text,
  issuer text not null,
  revision text not null,
  reported_at timestamp with time zone not null default '-infinity'::timestamp with time zone,
  constraint clusters_pkey primary key (prefix)
);

create table slateplane.deliveries (
  key uuid not null default gen_random_uuid(),
  class_key integer not null,
  upstream text collate "C" not null,
  path text collate "C" not null,
  id text collate "C" not null,
  field text collate "C" not null,
  state text not null,
  at timestamp with time zone not null,
  xact xid8 not null,
  attempts integer not null default 0,
  due_at timestamp with time zone not null,
  constraint deliveries_pkey primary key (key)
);
create index deliveries_by_age on slateplane.deliveries using btree (at);
create index deliveries_by_transaction on slateplane.deliveries using btree (xact, id);
create index deliveries_due on slateplane.deliveries using btree (class_key, upstream, path, due_at);

create table slateplane.depended_tasks (
  class_key integer not null,
  field text collate "C" not null,
  constraint depended_tasks_pkey primary key (class_key, field)
);

create table slateplane.dependencies (
  record_key bigint not null,
  class_key integer not null,
  slot text collate "C" not null,
  id text collate "C" not null,
  constraint dependencies_pkey primary key (record_key, slot, id)
);
create index dependencies_by_id on slateplane.dependencies using btree (class_key, slot, id, record_key);

create table slateplane.events (
  record_key bigint not null,
  version bigint not null,
  at timestamp with time zone not null,
  slot text collate "C" not null,
  body text not null,
  class_key integer,
  xact xid8,
  constraint events_pkey primary key (record_key, slot, version)
);
create index events_by_class on slateplane.events using btree (class_key, version);
create index events_by_transaction on slateplane.events using btree (class_key, xact);
create trigger entry_redacted after update of body on slateplane.events for each row when (starts_with(new.slot, 'append:'::text)) execute function slateplane.entry_redacted();

create table slateplane.feed (
  only_row boolean not null default true,
  epoch text not null default gen_random_uuid(),
  first_version bigint not null,
  constraint feed_pkey primary key (only_row),
  constraint feed_only_row_check check (only_row)
);

create table slateplane.feed_backfill (
  record_key bigint not null,
  slot text collate "C" not null,
  version bigint not null
);
alter table slateplane.feed_backfill replica identity full;

create table slateplane.feed_resets (
  class_key integer not null,
  epoch text not null default gen_random_uuid(),
  constraint feed_resets_pkey primary key (class_key)
);

create table slateplane.field_indexes (
  key integer not null generated always as identity,
  class_key integer,
  slot text collate "C" not null,
  kind text not null,
  setting text not null,
  fill_from bigint,
  filled_version bigint not null default 0,
  constraint field_indexes_pkey primary key (key),
  constraint field_indexes_class_key_slot_kind_key unique (class_key, slot, kind),
  constraint field_indexes_kind_check check (kind = any (array['sort'::text, 'search'::text]))
);

create table slateplane.file_pieces (
  file_key uuid not null,
  start integer not null,
  bytes bytea not null,
  constraint file_pieces_pkey primary key (file_key, start)
);

create table slateplane.files (
  key uuid not null,
  record_key bigint,
  slot text collate "C",
  discard_at timestamp with time zone,
  constraint files_pkey primary key (key),
  constraint files_check check ((record_key is null) = (discard_at is not null))
);
create index files_by_record on slateplane.files using btree (record_key) where record_key is not null;
create index files_due on slateplane.files using btree (discard_at) where discard_at is not null;

create table slateplane.filtered_queues (
  key integer not null generated always as identity,
  class_key integer not null,
  field text collate "C" not null,
  slots text[] collate "C" not null,
  max_attempts integer not null,
  filled_to bigint default 0,
  used_at timestamp with time zone not null default now(),
  constraint filtered_queues_pkey primary key (key)
);
create index filtered_queues_by_task on slateplane.filtered_queues using btree (class_key, field);

create table slateplane.finished_tasks (
  class_key integer not null,
  id text collate "C" not null,
  field text collate "C" not null,
  constraint finished_tasks_pkey primary key (class_key, id, field)
);

create table slateplane.follow_ups (
  key bigint not null generated always as identity,
  class_key integer not null,
  kind text not null,
  id text collate "C" not null,
  field text collate "C",
  record_key bigint not null,
  origin text collate "C",
  after_key bigint not null default 0,
  constraint follow_ups_pkey primary key (key),
  constraint follow_ups_kind_check check (kind = any (array['task'::text, 'dependants'::text, 'record'::text, 'purge'::text, 'parent'::text, 'children'::text, 'child'::text, 'resume'::text]))
);
create index follow_ups_by_id on slateplane.follow_ups using btree (class_key, id);
create index follow_ups_by_origin on slateplane.follow_ups using btree (origin);

create table slateplane.gone_marks (
  version bigint not null,
  class_key integer not null,
  slot text collate "C" not null,
  mark text collate "C" not null,
  constraint gone_marks_pkey primary key (version, slot)
);
create index gone_marks_by_mark on slateplane.gone_marks using btree (class_key, slot, mark, version);

create table slateplane.group_changes (
  class_key integer not null,
  field text collate "C" not null,
  group_key text collate "C" not null,
  stage text not null,
  amount bigint not null,
  turn bigint
);
alter table slateplane.group_changes replica identity full;
create index group_changes_by_task on slateplane.group_changes using btree (class_key, field);

create table slateplane.issuers (
  name text not null,
  registration text not null default gen_random_uuid(),
  url text not null,
  audience text not null,
  created_at timestamp with time zone not null default now(),
  more_audiences jsonb not null default '[]'::jsonb,
  accept_client_id boolean not null default false,
  groups_claim text,
  scopes jsonb not null default '[]'::jsonb,
  has_sign_in boolean not null default true,
  constraint issuers_pkey primary key (name),
  constraint issuers_registration_key unique (registration),
  constraint issuers_url_key unique (url)
);

create table slateplane.lease_tokens (
  hash text collate "C" not null,
  record_key bigint not null,
  version bigint not null,
  review_at timestamp with time zone not null,
  is_renewable boolean not null,
  claimer text not null,
  constraint lease_tokens_pkey primary key (hash)
);
create index lease_tokens_due on slateplane.lease_tokens using btree (review_at);
create index lease_tokens_renewable on slateplane.lease_tokens using btree (version) where is_renewable;

create table slateplane.migrations (
  number integer not null,
  name text not null,
  breaking boolean not null,
  applied_at timestamp with time zone not null default now(),
  constraint migrations_pkey primary key (number)
);

create table slateplane.paused_queues (
  class_key integer not null,
  field text collate "C" not null,
  constraint paused_queues_pkey primary key (class_key, field)
);

create table slateplane.pending_expiries (
  key bigint not null generated always as identity,
  class_key integer not null,
  first_key bigint not null,
  last_key bigint not null,
  constraint pending_expiries_pkey primary key (key)
);

create table slateplane.pending_indexes (
  position integer not null generated always as identity,
  name text not null,
  definition text not null,
  replaces text,
  started_at timestamp with time zone not null default '-infinity'::timestamp with time zone,
  constraint pending_indexes_pkey primary key ("position")
);

create table slateplane.postings (
  record_key bigint not null,
  version bigint not null,
  index_key integer not null,
  word text collate "C" not null,
  positions integer[] not null,
  constraint postings_pkey primary key (index_key, word, record_key, version)
);
create index postings_by_record on slateplane.postings using btree ((record_key + 0), (index_key + 0), version);

create table slateplane.queue_entries (
  record_key bigint not null,
  values_hash bigint not null,
  rank double precision not null,
  queue_key integer not null,
  constraint queue_entries_pkey primary key (record_key, queue_key)
);
create index queue_entries_in_order on slateplane.queue_entries using btree (queue_key, values_hash, rank, record_key);

create table slateplane.records (
  key bigint not null generated always as identity,
  class_key integer not null,
  id text collate "C" not null,
  state text not null default 'live'::text,
  archives boolean not null,
  created_at timestamp with time zone not null,
  expires_at timestamp with time zone,
  traceparent text,
  constraint records_pkey primary key (key),
  constraint records_state_check check (state = any (array['live'::text, 'archived'::text, 'dropped'::text]))
);
create index records_archive_age on slateplane.records using btree (class_key, expires_at) where state = 'archived'::text;
create index records_archived on slateplane.records using btree (class_key, id, key) where state = 'archived'::text;
create index records_by_age on slateplane.records using btree (class_key, key) where state = 'live'::text and key > 0;
create index records_due on slateplane.records using btree (expires_at) where state <> 'archived'::text and expires_at is not null;
create index records_expiring on slateplane.records using btree (class_key, expires_at) where state = 'live'::text and expires_at < 'infinity'::timestamp with time zone;
create unique index records_live on slateplane.records using btree (class_key, id) where state = 'live'::text;
create trigger record_added after insert on slateplane.records for each row execute function slateplane.record_added();
create trigger record_deleted after delete on slateplane.records for each row when (old.state = 'live'::text) execute function slateplane.record_went();
create trigger record_retired after update of state on slateplane.records for each row when (old.state = 'live'::text and new.state <> 'live'::text) execute function slateplane.record_went();
create trigger unindex_deleted after delete on slateplane.records for each row when (old.state = 'live'::text) execute function slateplane.unindex_record();
create trigger unindex_retired after update of state on slateplane.records for each row when (old.state = 'live'::text and new.state <> 'live'::text) execute function slateplane.unindex_record();

create table slateplane.records_to_unindex (
  record_key bigint not null,
  constraint records_to_unindex_pkey primary key (record_key)
);

create table slateplane.refused_classes (
  uid text not null,
  name text not null,
  namespace text not null,
  constraint refused_classes_pkey primary key (uid)
);

create table slateplane.replies (
  key text collate "C" not null,
  request text not null,
  record_key bigint not null,
  reply text not null,
  expires_at timestamp with time zone not null,
  replayed boolean not null default false,
  constraint replies_pkey primary key (key)
);
create index replies_due on slateplane.replies using btree (expires_at);
create index replies_of_record on slateplane.replies using btree (record_key) where record_key > 0;

create table slateplane.routines (
  only_row boolean not null default true,
  version integer[] not null,
  checksum text not null,
  constraint routines_pkey primary key (only_row),
  constraint routines_only_row_check check (only_row)
);

create table slateplane.rules (
  only_row boolean not null default true,
  version text not null default gen_random_uuid(),
  instance text,
  constraint rules_pkey primary key (only_row),
  constraint rules_only_row_check check (only_row)
);

create table slateplane.schedules (
  class_key integer not null,
  name text not null,
  cron text not null,
  time_zone text not null,
  passed_until timestamp with time zone not null,
  constraint schedules_pkey primary key (class_key, name)
);

create table slateplane.skipped_versions (
  above bigint not null,
  below bigint not null,
  constraint skipped_versions_pkey primary key (above)
);

create table slateplane.slots (
  record_key bigint not null,
  version bigint not null,
  count bigint not null default 1,
  at timestamp with time zone not null,
  class_key integer not null,
  slot text collate "C" not null,
  id text collate "C" not null,
  digest text collate "C",
  archived_digest text collate "C",
  body text,
  indexed boolean not null default false,
  constraint slots_pkey primary key (record_key, slot)
);
create index slots_archived on slateplane.slots using btree (class_key, slot, archived_digest, id) where archived_digest is not null;
create index slots_by_age on slateplane.slots using btree (class_key, slot, digest, record_key) where digest is not null;
create index slots_by_id on slateplane.slots using btree (class_key, slot, digest, id) where digest is not null;
create trigger slot_added after insert on slateplane.slots for each row when (new.indexed) execute function slateplane.slot_stored();
create trigger slot_changed after update of body on slateplane.slots for each row when (new.indexed) execute function slateplane.slot_stored();

create table slateplane.sort_entries (
  record_key bigint not null,
  index_key integer not null,
  token text collate "C" not null,
  id text collate "C" not null,
  constraint sort_entries_pkey primary key (index_key, token) include (record_key, id)
);
create index sort_entries_by_record on slateplane.sort_entries using btree ((record_key + 0), (index_key + 0));

create table slateplane.task_counts (
  class_key integer not null,
  field text collate "C" not null,
  stage text not null,
  amount bigint not null
);
alter table slateplane.task_counts replica identity full;
create index task_counts_by_task on slateplane.task_counts using btree (class_key, field);

create table slateplane.task_groups (
  class_key integer not null,
  field text collate "C" not null,
  group_key text collate "C" not null,
  counts jsonb not null,
  turn bigint not null,
  room integer not null,
  opens_at timestamp with time zone,
  head_rank double precision,
  constraint task_groups_pkey primary key (class_key, field, group_key)
);
create index task_groups_in_turn on slateplane.task_groups using btree (class_key, field, head_rank, turn) where counts ? 'ready'::text;
create index task_groups_opening on slateplane.task_groups using btree (class_key, field, opens_at) where opens_at is not null;

create table slateplane.task_rules (
  class_key integer not null,
  field text collate "C" not null,
  priority_slot text collate "C",
  depends_slot text collate "C",
  after text[] collate "C" not null,
  max_attempts integer,
  backoff_seconds double precision,
  group_slot text collate "C",
  limits jsonb,
  group_limits jsonb,
  not_before_slot text collate "C",
  deadline_slot text collate "C",
  timeout_seconds double precision,
  conditions jsonb,
  budget_slots text[] collate "C",
  notify jsonb,
  constraint task_rules_pkey primary key (class_key, field)
);
create trigger group_rule_added after insert on slateplane.task_rules for each row when (new.group_slot is not null) execute function slateplane.group_rule_added();
create trigger task_rule_added after insert on slateplane.task_rules for each row when (new.depends_slot is not null) execute function slateplane.task_rule_added();

create table slateplane.tasks (
  record_key bigint not null,
  version bigint not null default 0,
  lease_until timestamp with time zone,
  due_at timestamp with time zone,
  class_key integer not null,
  attempts integer not null default 0,
  done boolean not null default false,
  archived boolean not null default false,
  field text collate "C" not null,
  owner text,
  stopped text,
  rank double precision not null default 0,
  failures integer not null default 0,
  attempts_at_reopen integer not null default 0,
  error_version bigint,
  lapsed_owner text,
  group_key text collate "C",
  not_before timestamp with time zone,
  deadline timestamp with time zone,
  asked_until timestamp with time zone,
  timeout_at timestamp with time zone,
  failure_cause text,
  ready_at timestamp with time zone,
  step_bytes integer,
  first_child bigint,
  wait jsonb,
  is_child boolean,
  is_stranded boolean,
  is_stale boolean,
  claimed_at timestamp with time zone,
  is_gated boolean,
  constraint tasks_pkey primary key (record_key, field)
) with (autovacuum_vacuum_scale_factor=0.02);
create index tasks_by_ready_time on slateplane.tasks using btree (class_key, field, ready_at nulls first, record_key) where due_at is null and stopped is null and not done and not archived and record_key > 0;
create index tasks_by_stage on slateplane.tasks using btree (class_key, field, ( case when done then 'done'::text when stopped is not null then stopped when due_at is null then 'ready'::text when owner is null then 'delayed'::text else 'held'::text end), record_key) where not archived and case when done then 'done'::text when stopped is not null then stopped when due_at is null then 'ready'::text when owner is null then 'delayed'::text else 'held'::text end is not null;
create index tasks_changing on slateplane.tasks using btree (class_key, field, least(due_at, deadline)) where least(due_at, deadline) is not null and not archived;
create index tasks_ready on slateplane.tasks using btree (class_key, field, rank, record_key) where due_at is null and stopped is null and not done and not archived;
create index tasks_ready_in_group on slateplane.tasks using btree (class_key, field, group_key, rank, record_key) where due_at is null and stopped is null and not done and not archived and group_key is not null;
create trigger tasks_added after insert on slateplane.tasks referencing new table as changed for each statement execute function slateplane.tasks_added_or_removed();
create trigger tasks_changed after update on slateplane.tasks referencing old table as before new table as changed for each statement execute function slateplane.tasks_changed();
create trigger tasks_removed after delete on slateplane.tasks referencing old table as changed for each statement execute function slateplane.tasks_added_or_removed();

create table slateplane.trees (
  root_key bigint not null,
  size integer not null,
  constraint trees_pkey primary key (root_key)
);

create table slateplane.upstream_calls (
  key bigint not null generated always as identity,
  record_key bigint not null,
  class_key integer not null,
  field text collate "C" not null,
  holder_key bigint not null,
  holder_class integer not null,
  counter_slot text collate "C" not null,
  reserve bigint not null,
  event text not null,
  heard_at timestamp with time zone not null,
  status integer,
  seen bigint,
  cost bigint,
  is_cut boolean,
  constraint upstream_calls_pkey primary key (key)
) with (fillfactor=70);
create index upstream_calls_by_holder on slateplane.upstream_calls using btree (holder_key);

create table slateplane.value_rules (
  class_key integer not null,
  relied_slot text collate "C" not null,
  slot text collate "C" not null,
  constraint value_rules_pkey primary key (class_key, relied_slot, slot)
);

create table slateplane.watch_health (
  only_row boolean not null default true,
  reported_at timestamp with time zone not null,
  problems jsonb not null,
  constraint watch_health_pkey primary key (only_row),
  constraint watch_health_only_row_check check (only_row)
);
