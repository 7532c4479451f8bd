apiVersion: 1
providers:
  - name: reviewstream
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
