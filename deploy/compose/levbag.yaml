name: demo
kafka:
  bootstrap.servers: kafka:19092
topics:
  events: [events]
  labels: [labels]
late_labels:
  max_wait: 1m  # Short, as a restarted producer uses its ids again.
http:
  listen: 0.0.0.0:9464
