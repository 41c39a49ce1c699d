# PostgreSQL, Valkey, workers, the HTTP service, Prometheus and Grafana.
# docs/deployment.md says how to set the four secrets.
name: precontext

x-precontext: &precontext
  build: .
  init: true
  environment: &settings
    PRECONTEXT_DATABASE_URL: postgresql://precontext:${POSTGRES_PASSWORD:?set it in .env}@postgres/precontext
    PRECONTEXT_REDIS_URL: redis://:${VALKEY_PASSWORD:?set it in .env}@valkey/0
    PRECONTEXT_REWRITE_REDIS_LOG: "true"
    # Passed on when they are set.
    PRECONTEXT_EMBEDDER:
    PRECONTEXT_WORKERS:
    PRECONTEXT_THREADS:
    PRECONTEXT_BLOB_URL:
    PRECONTEXT_BLOB_ENDPOINT:
    PRECONTEXT_BLOB_ACCESS_KEY:
    PRECONTEXT_BLOB_SECRET_KEY:
    PRECONTEXT_BLOB_REGION:
    OTEL_EXPORTER_OTLP_ENDPOINT:
    OTEL_EXPORTER_OTLP_HEADERS:
    OTEL_TRACES_SAMPLER:
    OTEL_TRACES_SAMPLER_ARG:

x-logging: &logging
  driver: local # rotates by default

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command:
      - postgres
      - --shared_buffers=512MB
      - --maintenance_work_mem=256MB
      - --random_page_cost=1.1
      - --jit=off
      # Errors and their statements can quote users' text.
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: precontext
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    # A parallel HNSW build takes maintenance_work_mem from here.
    shm_size: 512mb
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's temporary first-run server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=precontext]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m
    logging: *logging

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, /etc/valkey.conf]
    configs:
      - source: valkey
        target: /etc/valkey.conf
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:${VALKEY_PORT:-6379}:6379
    volumes:
      - valkey:/data
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      start_period: 1m
    logging: *logging

  migrate:
    <<: *precontext
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: *precontext
    command: [worker]
    restart: unless-stopped
    volumes:
      - models:/cache
    depends_on:
      migrate:
        condition: service_completed_successfully
      valkey:
        condition: service_healthy
    healthcheck:
      test: [CMD, precontext, status]
      interval: 30s
      timeout: 20s
    stop_grace_period: 20s
    logging: *logging

  serve:
    <<: *precontext
    command: [serve, --host=0.0.0.0]
    restart: unless-stopped
    environment:
      <<: *settings
      PRECONTEXT_METRICS_KEY: ${PRECONTEXT_METRICS_KEY:?set it in .env}
    ports:
      - 127.0.0.1:${SERVE_PORT:-8400}:8400
    volumes:
      - models:/cache
    depends_on:
      migrate:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/ready')"]
      interval: 10s
      start_period: 10m # The first start exports the model.
    stop_grace_period: 20s
    logging: *logging

  # It asks for no password and holds every namespace's figures, so only Grafana reaches it.
  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    secrets: [metrics_key]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    logging: *logging

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/precontext.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    logging: *logging

secrets:
  metrics_key:
    environment: PRECONTEXT_METRICS_KEY

configs:
  valkey:
    content: |
      dir /data
      appendonly yes
      save ""
      maxmemory-policy noeviction
      stream-node-max-entries 1
      requirepass ${VALKEY_PASSWORD:?set it in .env}

volumes:
  postgres:
  valkey:
  models:
  prometheus:
  grafana:
