// The external metrics by which a HorizontalPodAutoscaler in a tenant sizes its agents to the backlog.

import { LRUCache } from 'lru-cache';
import type { Logger } from '../../../shared/log.ts';
import { messageOf } from '../../../shared/message-of.ts';
import { listClasses } from '../../../shared/store/classes/classes.ts';
import type { Database } from '../../../shared/store/database.ts';
import type { StoredCounts } from '../../../shared/store/queue/counts.ts';
import { countTasks } from '../../../shared/store/queue/demand.ts';
import { kubeTime } from '../../kube/objects/conditions.ts';
import { matchesSelector } from '../../kube/objects/label-selector.ts';
import { type ApiItem, type ApiRead, ApiUnavailable, type ServedApi } from '../../model/served-api.ts';
import { claimableQueues } from './claimable.ts';

type Measure = (counted: StoredCounts) => number;

/** An autoscaler that left out held tasks would stop the agents that hold them. */
const METRICS = new Map<string, Measure>([
  ['slateplane_tasks_active', ({ claimable, counts }) => claimable + (counts.held ?? 0)],
  ['slateplane_tasks_ready', ({ counts }) => counts.ready ?? 0],
]);
const KIND = 'ExternalMetricValue';
/** However often tenants ask, the database is asked each question once in this time. */
const REMEMBER_MS = 1000;

interface MetricValue extends ApiItem {
  metricName: string;
  metricLabels: Record<string, string>;
  timestamp: string;
  value: string;
}

export function tasksReadyApi(database: Database, log: Logger): ServedApi {
  const answers = new LRUCache<string, Promise<unknown>>({ max: 10_000, ttl: REMEMBER_MS });
  function remembered<Answer>(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    const answer = (answers.get(question) as Promise<Answer> | undefined) ?? ask();
    if (!answers.has(question)) answers.set(question, answer);
    return answer;
  }

  async function values({ tenant, resource, labelSelector }: ApiRead, measure: Measure): Promise<MetricValue[]> {
    const classes = await remembered('classes', () => listClasses(database));
    const items: MetricValue[] = [];
    for (const { stored, ...metricLabels } of claimableQueues(classes, tenant)) {
      if (!matchesSelector(labelSelector, metricLabels)) continue;
      const counts = await remembered(JSON.stringify(stored), () => countTasks(database, stored));
      const count = measure(counts);
      items.push({ metricName: resource, metricLabels, timestamp: kubeTime(), value: String(count) });
    }
    return items;
  }

  return {
    group: 'external.metrics.k8s.io',
    version: 'v1beta1',
    resources: [...METRICS.keys()].map((name) => ({
      name,
      singularName: '',
      namespaced: true,
      kind: `${KIND}List`,
      verbs: ['get'],
    })),
    // A cluster has one provider of external metrics, and other tenants may want their own.
    isOffered: ({ wakesOnWork }) => wakesOnWork === true,
    async list(read) {
      const measure = METRICS.get(read.resource);
      if (!measure) return undefined;
      try {
        return { kind: KIND, items: await values(read, measure) };
      } catch (error) {
        log.warn('Tasks could not be counted', { error: messageOf(error) });
        throw new ApiUnavailable('The tasks cannot be counted now. Try again.');
      }
    },
  };
}
