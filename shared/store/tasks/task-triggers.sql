-- These triggers keep the counts, the groups and the filtered queues in step with the tasks, whoever changes them.
-- They run once for a statement, so that many tasks that change together add few rows.

-- "gone" are tasks as they were, and "come" as they are now. A group hears of any change to a ready task, which may
-- have moved its front.
create or replace function slateplane.note_group_changes(gone slateplane.tasks[], come slateplane.tasks[])
returns void language plpgsql as $$
declare
  newest_version bigint := (select last_value from slateplane.versions);
begin
  insert into slateplane.group_changes (class_key, field, group_key, stage, amount, turn)
  select class_key, field, group_key, stage, sum(amount), max(turn) from (
    select class_key, field, group_key, slateplane.stage_of(task), -1, null from unnest(gone) task
    union all
    select class_key, field, group_key, slateplane.stage_of(task), 1,
      case when owner is null then newest_version else version end
    from unnest(come) task
  ) amounts (class_key, field, group_key, stage, amount, turn)
  group by 1, 2, 3, 4 having sum(amount) <> 0 or stage = 'ready';
end $$;

create or replace function slateplane.tasks_added_or_removed() returns trigger language plpgsql as $$
declare
  grouped slateplane.tasks[];
  has_filtered_queues boolean;
begin
  insert into slateplane.task_counts (class_key, field, stage, amount)
  select class_key, field, slateplane.stage_of(task), count(*) * case when tg_op = 'INSERT' then 1 else -1 end
  from changed task where not archived group by 1, 2, 3;
  select array(select task::slateplane.tasks from changed task where not archived and group_key is not null),
    exists (select from changed task
            where (select true from slateplane.filtered_queues where class_key = task.class_key limit 1))
  into grouped, has_filtered_queues;
  if cardinality(grouped) > 0 then
    perform slateplane.note_group_changes(
      case when tg_op = 'DELETE' then grouped end, case when tg_op = 'INSERT' then grouped end);
  end if;
  if has_filtered_queues then
    perform slateplane.update_queue_entries(task, is_ready => tg_op = 'INSERT') from changed task
    where not archived and slateplane.stage_of(task) = 'ready';
  end if;
  return null;
end $$;

create or replace function slateplane.tasks_changed() returns trigger language plpgsql as $$
declare
  has_groups boolean;
  has_filtered_queues boolean;
begin
  insert into slateplane.task_counts (class_key, field, stage, amount)
  select class_key, field, stage, sum(amount) from (
    select class_key, field, slateplane.stage_of(task), -1 from before task where not archived
    union all
    select class_key, field, slateplane.stage_of(task), 1 from changed task where not archived
  ) amounts (class_key, field, stage, amount)
  group by 1, 2, 3 having sum(amount) <> 0;
  select exists (select from before where group_key is not null union all select from changed where group_key is not null),
    exists (select from changed task
            where (select true from slateplane.filtered_queues where class_key = task.class_key limit 1))
  into has_groups, has_filtered_queues;
  if has_groups then
    perform slateplane.note_group_changes(
      array(select task::slateplane.tasks from before task where not archived and group_key is not null),
      array(select task::slateplane.tasks from changed task where not archived and group_key is not null));
  end if;
  if has_filtered_queues then
    perform slateplane.update_queue_entries(task, is_ready => not archived and slateplane.stage_of(task) = 'ready')
    from changed task;
  end if;
  return null;
end $$;

create or replace trigger tasks_added after insert on slateplane.tasks referencing new table as changed
for each statement execute function slateplane.tasks_added_or_removed();

create or replace trigger tasks_removed after delete on slateplane.tasks referencing old table as changed
for each statement execute function slateplane.tasks_added_or_removed();

create or replace trigger tasks_changed after update on slateplane.tasks
referencing old table as before new table as changed
for each statement execute function slateplane.tasks_changed();
