apiVersion: 1

providers:
  - name: precontext
    type: file
    options:
      path: /etc/grafana/dashboards
