import { Counter, Histogram } from 'prom-client';
import { registry } from '../../shared/metrics.ts';
import type { Observer } from './http/respond.ts';
import type { TaskTimeOptions } from './tracing/task-times.ts';

const registers = [registry];
const requests = new Counter({
  name: 'slateplane_requests_total',
  help: 'Requests, by the code of their refusal or OK.',
  labelNames: ['protocol', 'operation', 'code'],
  registers,
});
const duration = new Histogram({
  name: 'slateplane_request_duration_seconds',
  help: 'Time to answer, including any "wait".',
  labelNames: ['operation'],
  buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
  registers,
});
const conflicts = new Counter({ name: 'slateplane_conflicts_total', help: 'Calls refused with CONFLICT.', registers });
const leaseLosses = new Counter({
  name: 'slateplane_lease_losses_total',
  help: 'Calls refused with LEASE_LOST.',
  registers,
});

export const observeRequest: Observer = ({ protocol, operation, code }, seconds) => {
  requests.inc({ protocol, operation, code });
  duration.observe({ operation }, seconds);
  if (code === 'CONFLICT') conflicts.inc();
  if (code === 'LEASE_LOST') leaseLosses.inc();
};

const TASK_BUCKETS = [0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 24 * 3600];
const taskHistogram = (name: string, help: string): Histogram =>
  new Histogram({ name, help, labelNames: ['class', 'task'], buckets: TASK_BUCKETS, registers });
const taskTimes = {
  waiting: taskHistogram('slateplane_task_waiting_seconds', 'How long tasks were ready before they were claimed.'),
  running: taskHistogram('slateplane_task_running_seconds', 'How long tasks were held before they were released.'),
};

export const observeTask: TaskTimeOptions['observeTask'] = (span, labels, seconds) =>
  taskTimes[span].observe(labels, seconds);
