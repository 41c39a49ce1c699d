global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: precontext
    authorization:
      credentials_file: /run/secrets/metrics_key # holds PRECONTEXT_METRICS_KEY
    static_configs:
      - targets: ["serve:8400"]
