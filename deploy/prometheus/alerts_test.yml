# promtool test rules alerts_test.yml
# Each alert stays quiet through what is normal or brief, and fires on what lasts.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="precontext"}
        values: 1 0 1 1 0 0 0 0
    alert_rule_test:
      - { alertname: PrecontextDown, eval_time: 2m, exp_alerts: [] }
      - { alertname: PrecontextDown, eval_time: 5m, exp_alerts: [] }
      - alertname: PrecontextDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { job: precontext, severity: page }
            exp_annotations:
              summary: The server or its database is down, or the metrics key is wrong.

  - interval: 1m
    input_series:
      - series: precontext_http_requests_total{status="200"}
        values: 0+1000x100
      - series: precontext_http_requests_total{status="422"}
        values: 0+300x100
      - series: precontext_http_requests_total{status="503"}
        values: 0+1x60 60+200x20 4060+0x20
    alert_rule_test:
      - { alertname: PrecontextErrorBudgetBurn, eval_time: 60m, exp_alerts: [] }
      - { alertname: PrecontextErrorBudgetBurn, eval_time: 63m, exp_alerts: [] }
      - { alertname: PrecontextErrorBudgetBurn, eval_time: 95m, exp_alerts: [] }
      - alertname: PrecontextErrorBudgetBurn
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: Too many requests end in a server error.

  - interval: 1m
    input_series:
      - series: precontext_prompt_assembly_seconds_bucket{le="0.1"}
        values: 0+100x20 2000+50x40
      - series: precontext_prompt_assembly_seconds_bucket{le="0.25"}
        values: 0+100x61
      - series: precontext_prompt_assembly_seconds_bucket{le="+Inf"}
        values: 0+100x61
    alert_rule_test:
      - { alertname: PrecontextSlowAssembly, eval_time: 20m, exp_alerts: [] }
      - alertname: PrecontextSlowAssembly
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: More than 5% of prompts take over 100 ms to assemble.

  - interval: 1m
    input_series:
      - series: precontext_usage_assembly_seconds_bucket{le="0.1"}
        values: 0+100x20 2000+50x40
      - series: precontext_usage_assembly_seconds_bucket{le="0.25"}
        values: 0+100x61
      - series: precontext_usage_assembly_seconds_bucket{le="+Inf"}
        values: 0+100x61
    alert_rule_test:
      - { alertname: PrecontextSlowAssembly, eval_time: 20m, exp_alerts: [] }
      - alertname: PrecontextSlowAssembly
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: More than 5% of prompts take over 100 ms to assemble.

  - interval: 1m
    input_series:
      - series: precontext_queue_lag_seconds{namespace="a",lane="chat"}
        values: 0 40 0 0 0+60x10
      - series: precontext_queue_lag_seconds{namespace="b",lane="background"}
        values: 900+60x15
    alert_rule_test:
      - { alertname: PrecontextChatLag, eval_time: 3m, exp_alerts: [] }
      - alertname: PrecontextChatLag
        eval_time: 9m
        exp_alerts:
          - exp_labels: { namespace: a, severity: page }
            exp_annotations:
              summary: Messages wait over 30 seconds for a worker.

  - interval: 1m
    input_series:
      - series: precontext_queue_lag_seconds{namespace="a",lane="background"}
        values: 0+60x80
    alert_rule_test:
      - { alertname: PrecontextBackgroundLag, eval_time: 65m, exp_alerts: [] }
      - alertname: PrecontextBackgroundLag
        eval_time: 75m
        exp_alerts:
          - exp_labels: { namespace: a, severity: ticket }
            exp_annotations:
              summary: Documents, datasets or summaries wait over an hour for a worker.

  - interval: 1m
    input_series:
      - series: precontext_bus_lag_seconds{namespace="a"}
        values: 0 40 0 0 0+60x10
    alert_rule_test:
      - { alertname: PrecontextBusLag, eval_time: 3m, exp_alerts: [] }
      - alertname: PrecontextBusLag
        eval_time: 9m
        exp_alerts:
          - exp_labels: { namespace: a, severity: page }
            exp_annotations:
              summary: Events wait on the bus for over 30 seconds.

  - interval: 1m
    input_series:
      - series: precontext_bus_up
        values: 1 0 1 1 0 0 0 0
    alert_rule_test:
      - { alertname: PrecontextBusDown, eval_time: 2m, exp_alerts: [] }
      - alertname: PrecontextBusDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: Redis can't be reached, so no event can be published.

  - interval: 1m
    input_series:
      - series: precontext_jobs{namespace="a",status="failed"}
        values: 3+0x20 4+0x30
      - series: precontext_jobs{namespace="b",status="queued"}
        values: 0+9x50
    alert_rule_test:
      - { alertname: PrecontextJobsFailed, eval_time: 20m, exp_alerts: [] }
      - { alertname: PrecontextJobsFailed, eval_time: 45m, exp_alerts: [] }
      - alertname: PrecontextJobsFailed
        eval_time: 22m
        exp_alerts:
          - exp_labels: { namespace: a, severity: ticket }
            exp_annotations:
              summary: Jobs have used up their attempts.

  - interval: 1m
    input_series:
      - series: precontext_bus_dead_letters{namespace="a"}
        values: 3+0x20 4+0x30
    alert_rule_test:
      - { alertname: PrecontextEventsRefused, eval_time: 20m, exp_alerts: [] }
      - { alertname: PrecontextEventsRefused, eval_time: 45m, exp_alerts: [] }
      - alertname: PrecontextEventsRefused
        eval_time: 22m
        exp_alerts:
          - exp_labels: { namespace: a, severity: ticket }
            exp_annotations:
              summary: Events have gone to the dead letters.

  - interval: 1m
    input_series:
      - series: precontext_usage_requests_total{model="gpt-4o",outcome="ok"}
        values: 0+100x50
      - series: precontext_usage_requests_total{model="gpt-4o",outcome="cancelled"}
        values: 0+20x50
      - series: precontext_usage_requests_total{model="gpt-4o",outcome="timeout"}
        values: 0+1x20 20+30x30
    alert_rule_test:
      - { alertname: PrecontextModelErrors, eval_time: 20m, exp_alerts: [] }
      - alertname: PrecontextModelErrors
        eval_time: 35m
        exp_alerts:
          - exp_labels: { model: gpt-4o, severity: page }
            exp_annotations:
              summary: Over 5% of requests to the model fail or time out.

  - interval: 1m
    input_series:
      - series: precontext_usage_first_token_seconds_bucket{model="gpt-4o",le="3.0"}
        values: 0+100x20 2000+50x40
      - series: precontext_usage_first_token_seconds_bucket{model="gpt-4o",le="5.0"}
        values: 0+100x61
      - series: precontext_usage_first_token_seconds_bucket{model="gpt-4o",le="+Inf"}
        values: 0+100x61
    alert_rule_test:
      - { alertname: PrecontextSlowFirstToken, eval_time: 20m, exp_alerts: [] }
      - alertname: PrecontextSlowFirstToken
        eval_time: 40m
        exp_alerts:
          - exp_labels: { model: gpt-4o, severity: ticket }
            exp_annotations:
              summary: More than 5% of replies take over 3 seconds to begin.
