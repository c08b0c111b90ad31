-- What follows from a saved change to a task of a locked record, for its webhooks, its steps, its tree and the tasks
-- after it.

-- False for a plain task, which so pays nothing for this file.
create or replace function slateplane.has_consequences(before slateplane.tasks, task slateplane.tasks) returns boolean
language sql immutable as $$
  select num_nonnulls(task.is_child, before.step_bytes, before.stopped, task.stopped, task.is_gated) > 0
$$;

create or replace function slateplane.follow_task_change(before slateplane.tasks, task slateplane.tasks) returns void
language plpgsql as $$
begin
  if task.is_gated is not null then perform slateplane.add_deliveries(before, task); end if;
  if before.step_bytes is not null and task.step_bytes is null then
    delete from slateplane.events where record_key = task.record_key and slateplane.is_step_of(slot, task.field);
  end if;
  if before.first_child is not null then
    if task.first_child is null then delete from slateplane.trees where root_key = task.record_key; end if;
    if task.first_child is null or (slateplane.is_open(before) and not slateplane.is_open(task)) then
      perform slateplane.add_follow_up('children', task.record_key, task.field);
    end if;
  end if;
  if task.is_child and slateplane.has_ended(task) <> slateplane.has_ended(before) then
    perform slateplane.tell_parent(task);
  end if;
  if slateplane.is_dead_end(task) <> slateplane.is_dead_end(before) then
    perform slateplane.refresh_task(task.record_key, task.class_key, later)
    from slateplane.later_tasks(task.class_key, task.field) later;
  end if;
  if before.stopped = 'waiting' and task.stopped is distinct from 'waiting' then
    perform slateplane.review_idleness(array[task.record_key], task.class_key);
  end if;
end $$;

-- The two arrays have one order.
create or replace function slateplane.follow_task_changes(befores slateplane.tasks[], tasks slateplane.tasks[])
returns void language plpgsql as $$
begin
  for i in 1 .. cardinality(tasks) loop
    perform slateplane.follow_task_change(befores[i], tasks[i]);
  end loop;
end $$;

-- The tasks after one that was reopened start afresh.
create or replace function slateplane.outdate_later_tasks(task slateplane.tasks, author jsonb) returns void
language plpgsql as $$
declare
  later text;
begin
  for later in select slateplane.later_tasks(task.class_key, task.field) loop
    perform slateplane.outdate_steps(slateplane.refresh_task(task.record_key, task.class_key, later), author);
  end loop;
end $$;
