apiVersion: 1
providers:
  - name: dateline
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
