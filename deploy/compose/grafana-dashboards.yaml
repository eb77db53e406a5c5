apiVersion: 1
providers:
  - name: levbag
    type: file
    options: {path: /etc/dashboards}
