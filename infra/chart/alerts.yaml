# A Prometheus rule file. With metrics.prometheusRule.enabled, the chart installs it as a PrometheusRule.
groups:
  - name: slateplane-queues
    rules:
      # Every gateway reports every queue, hence the max.
      - alert: SlateplaneQueueStuck
        expr: >-
          max by (class, task) (slateplane_task_ready_age_seconds) > 900
          and max by (class, task) (min_over_time(slateplane_tasks_claimable[5m])) > 0
          and max by (class, task) (max_over_time(slateplane_tasks{state="held"}[5m])) == 0
        labels: { severity: warning }
        annotations:
          summary: "No worker takes {{ $labels.task }} of {{ $labels.class }}, though it has been ready for over 15 minutes."
      - alert: SlateplaneTasksFailing
        expr: max by (class, task) (delta(slateplane_tasks{state="failed"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Tasks are failing for good. Run: slateplane task errors {{ $labels.class }} {{ $labels.task }}"
      - alert: SlateplaneWebhooksStuck
        expr: max by (class, upstream, path) (slateplane_webhook_age_seconds) > 600
        labels: { severity: warning }
        annotations:
          summary: "A webhook for {{ $labels.upstream }} {{ $labels.path }} has waited over 10 minutes. The gateway's log says why."
      - alert: SlateplaneLeasesLost
        expr: sum(rate(slateplane_lease_losses_total[15m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Agents outlast their leases. }
  - name: slateplane-services
    rules:
      - alert: SlateplaneDatabaseFailing
        expr: sum(rate(slateplane_requests_total{code="UNAVAILABLE"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: The database is failing requests. }
      - alert: SlateplaneSweepsStopped
        expr: time() - max(slateplane_sweep_last_success_timestamp_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations: { summary: No sweep has succeeded for 10 minutes. }
      - alert: SlateplaneSweepsBehind
        expr: max(slateplane_sweep_lag_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Expired records have waited over 10 minutes for a sweep. }
  - name: slateplane-controller
    rules:
      - alert: SlateplaneNoLeader
        expr: (sum(slateplane_controller_leader) or vector(0)) < 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: No controller is leading. }
      - alert: SlateplaneWatchBroken
        expr: slateplane_watch_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The controller's watch of {{ $labels.watch }} does not work." }
      - alert: SlateplaneTokensNotRevoked
        expr: slateplane_tenants_identities_stale > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: The tokens of a tenant's pods may outlive those pods. }
