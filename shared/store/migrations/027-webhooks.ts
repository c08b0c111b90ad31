export const webhooks = /* sql */ `
-- The class's "notify" entries for this task.
alter table slateplane.task_rules add column notify jsonb;
-- Null unless the task has such entries. True while only its "when" holds it back.
alter table slateplane.tasks add column is_gated boolean;

-- The webhooks that have yet to be accepted. A row outlives its record. "xact" is the transaction that made it.
create table slateplane.deliveries (
  key uuid primary key default gen_random_uuid(),
  class_key int not null,
  upstream text collate "C" not null,
  path text collate "C" not null,
  id text collate "C" not null,
  field text collate "C" not null,
  state text not null,
  at timestamptz not null,
  xact xid8 not null,
  attempts int not null default 0,
  due_at timestamptz not null
);
create index deliveries_due on slateplane.deliveries (class_key, upstream, path, due_at);
create index deliveries_by_transaction on slateplane.deliveries (xact, id);
create index deliveries_by_age on slateplane.deliveries (at);
`;
