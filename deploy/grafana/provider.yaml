apiVersion: 1
providers:
  - name: Hatesift
    type: file
    options: {path: /etc/grafana/dashboards}
