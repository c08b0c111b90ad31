import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { Logger } from '../../shared/log.ts';
import { registry } from '../../shared/metrics.ts';
import type { Database } from '../../shared/store/database.ts';
import { blocks, code, codeList, prose, table } from './markdown.ts';

/** Each loads what registers a process's metrics. None is collected, so nothing needs a database or a server. */
const PROCESSES: Record<string, () => Promise<unknown>> = {
  async gateway() {
    await import('../../functions/gateway/metrics.ts');
    const { registerQueueMetrics } = await import('../../functions/gateway/queue-metrics.ts');
    registerQueueMetrics({} as Database, {} as Logger);
  },
  worker: () => import('../../functions/sweep/metrics.ts'),
  controller: () => import('../../controller/run-controller.ts'),
  async 'egress-proxy'() {
    const { reportOpenConnections } = await import('../../controller/egress/report.ts');
    reportOpenConnections(async () => 0);
  },
};

interface AlertRule {
  alert: string;
  for?: string;
  labels: { severity: string };
  annotations: { summary: string };
}

async function metricRows(): Promise<string[][]> {
  const rows: string[][] = [];
  for (const [from, load] of Object.entries(PROCESSES)) {
    await load();
    for (const metric of registry.getMetricsAsArray().toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      const { labelNames } = metric as unknown as { labelNames: string[] };
      rows.push([code(metric.name), from, String(metric.type), codeList(labelNames), prose(metric.help)]);
    }
    registry.clear();
  }
  return rows;
}

export async function metricsPage(): Promise<string> {
  const { groups }: { groups: { rules: AlertRule[] }[] } = parse(readFileSync('infra/chart/alerts.yaml', 'utf8'));
  const alerts = groups.flatMap(({ rules }) => rules);
  const summaryOf = ({ annotations }: AlertRule): string =>
    annotations.summary.replace(/\{\{ \$labels\.(\w+) \}\}/g, (_, label: string) => label.toUpperCase());
  return blocks(
    '# Metrics and alerts',
    '[Operations](../operating/operations.md#metrics) says how to collect them.',
    '## Metrics',
    "A gateway that sweeps has the worker's metrics too. Each process also has those of Node.",
    table(['Metric', 'From', 'Type', 'Labels', 'Meaning'], await metricRows()),
    '## Alerts',
    '[`alerts.yaml`](../../infra/chart/alerts.yaml) has their expressions.',
    table(
      ['Alert', 'Severity', 'After', 'Says'],
      alerts.map((rule) => [code(rule.alert), rule.labels.severity, rule.for ?? '', prose(summaryOf(rule))]),
    ),
  );
}
