import { setTimeout as delay } from 'node:timers/promises';
import { Gauge } from 'prom-client';
import type { Logger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import { registry } from '../../shared/metrics.ts';
import { TASK_STATES } from '../../shared/records/views/answers.ts';
import { listClasses } from '../../shared/store/classes/classes.ts';
import type { Database } from '../../shared/store/database.ts';
import type { StoredCounts } from '../../shared/store/queue/counts.ts';
import { countTasks } from '../../shared/store/queue/demand.ts';
import { type Backlog, readBacklogs } from '../../shared/store/webhooks/deliveries.ts';

/** The process's other metrics matter most when the database is slow, so a scrape does not wait for it longer. */
const LONGEST_WAIT_MS = 3000;

type Queue = StoredCounts & { labels: { class: string; task: string } };

async function readQueues(database: Database): Promise<Queue[]> {
  const queues: Queue[] = [];
  for (const { key, spec, deleted } of await listClasses(database)) {
    for (const { name } of deleted ? [] : spec.fields.filter(({ mode }) => mode === 'task')) {
      queues.push({
        ...(await countTasks(database, { class: key, field: name })),
        labels: { class: spec.name, task: name },
      });
    }
  }
  return queues;
}

/** Gives the function that declares gauges on what `read` gives. If that is slow, a scrape gets what was read last. */
function gaugesOn<Row>(read: () => Promise<Row[]>, commonLabels: string[], log: Logger) {
  let rows: Row[] = [];
  let reading: Promise<void> | undefined;

  async function refresh(): Promise<void> {
    rows = await read().catch((error) => {
      log.warn('the queues could not be counted for the metrics', { error: messageOf(error) });
      return [];
    });
    reading = undefined;
  }

  return (name: string, help: string, labelNames: string[], set: (gauge: Gauge, row: Row) => void): void => {
    new Gauge({
      name,
      help,
      labelNames: [...commonLabels, ...labelNames],
      registers: [registry],
      async collect() {
        reading ??= refresh();
        await Promise.race([reading, delay(LONGEST_WAIT_MS, undefined, { ref: false })]);
        this.reset();
        for (const row of rows) set(this, row);
      },
    });
  };
}

/** Each scrape reads the queues of tasks and of webhooks from the database. */
export function registerQueueMetrics(database: Database, log: Logger): void {
  const gauge = gaugesOn(() => readQueues(database), ['class', 'task'], log);
  gauge('slateplane_tasks', 'Tasks, by state.', ['state'], (tasks, { labels, counts }) => {
    for (const state of TASK_STATES) tasks.set({ ...labels, state }, counts[state] ?? 0);
  });
  gauge('slateplane_task_ready_age_seconds', 'How long the oldest ready task has been ready.', [], (age, queue) => {
    const since = queue.oldest_ready_at;
    age.set(queue.labels, since === null ? 0 : Math.max(0, Date.now() - Date.parse(since)) / 1000);
  });
  gauge('slateplane_tasks_claimable', 'Ready tasks that no pause or limit holds back.', [], (claimable, queue) =>
    claimable.set(queue.labels, queue.claimable),
  );

  const webhookGauge = gaugesOn(() => readBacklogs(database), ['class', 'upstream', 'path'], log);
  const endpointOf = ({ class: name, upstream, path }: Backlog) => ({ class: name, upstream, path });
  webhookGauge(
    'slateplane_webhooks_pending',
    'Webhooks that an endpoint has yet to accept, up to 10,000.',
    [],
    (pending, backlog) => pending.set(endpointOf(backlog), backlog.pending),
  );
  webhookGauge(
    'slateplane_webhook_age_seconds',
    'How long the oldest pending webhook has waited.',
    [],
    (age, backlog) => age.set(endpointOf(backlog), backlog.age_seconds),
  );
}
