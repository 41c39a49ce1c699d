# Every server reports the same stored figures (usage_*, job*, queue_*, bus_*), so those take the
# maximum over instances before any sum. http_* and prompt_* are each server's own.
groups:
  - name: precontext-service
    rules:
      - alert: PrecontextDown
        expr: up{job="precontext"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The server or its database is down, or the metrics key is wrong.

      # 99.9% of requests succeed. At 14.4 times that error rate, an hour spends 2% of 30 days'
      # budget. The short window ends the alert soon after the errors do.
      - alert: PrecontextErrorBudgetBurn
        expr: |
          sum(rate(precontext_http_requests_total{status=~"5.."}[1h]))
            / sum(rate(precontext_http_requests_total[1h])) > 14.4 * 0.001
          and
          sum(rate(precontext_http_requests_total{status=~"5.."}[5m]))
            / sum(rate(precontext_http_requests_total[5m])) > 14.4 * 0.001
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Too many requests end in a server error.

      - alert: PrecontextSlowAssembly
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(precontext_prompt_assembly_seconds_bucket[5m]))) > 0.1
          or
          histogram_quantile(0.95, sum by (le) (
            max without (instance) (rate(precontext_usage_assembly_seconds_bucket[5m]))
          )) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: More than 5% of prompts take over 100 ms to assemble.

  - name: precontext-workers
    rules:
      - alert: PrecontextChatLag
        expr: max by (namespace) (precontext_queue_lag_seconds{lane="chat"}) > 30
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Messages wait over 30 seconds for a worker.

      - alert: PrecontextBackgroundLag
        expr: max by (namespace) (precontext_queue_lag_seconds{lane="background"}) > 3600
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Documents, datasets or summaries wait over an hour for a worker.

      - alert: PrecontextBusLag
        expr: max by (namespace) (precontext_bus_lag_seconds) > 30
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Events wait on the bus for over 30 seconds.

      - alert: PrecontextBusDown
        expr: max(precontext_bus_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Redis can't be reached, so no event can be published.

      - alert: PrecontextJobsFailed
        expr: max by (namespace) (delta(precontext_jobs{status="failed"}[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Jobs have used up their attempts.

      - alert: PrecontextEventsRefused
        expr: max by (namespace) (delta(precontext_bus_dead_letters[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Events have gone to the dead letters.

  - name: precontext-models
    rules:
      - alert: PrecontextModelErrors
        expr: |
          sum by (model) (max without (instance) (
            rate(precontext_usage_requests_total{outcome=~"error|timeout"}[10m])
          )) / sum by (model) (max without (instance) (rate(precontext_usage_requests_total[10m]))) > 0.05
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Over 5% of requests to the model fail or time out.

      - alert: PrecontextSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (model, le) (
            max without (instance) (rate(precontext_usage_first_token_seconds_bucket[10m]))
          )) > 3
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: More than 5% of replies take over 3 seconds to begin.
