# A learner with a standby, scorers that scale on lag, snapshots in S3, metrics and alerts.
# The Secret `snapshots` holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
envFrom:
  - secretRef: {name: snapshots}
config:
  kafka:
    # Include the namespace, because KEDA resolves this name from its own namespace.
    bootstrap.servers: kafka.streaming.svc:9092
  topics:
    events: [payments]
    labels: [chargebacks]
  late_labels: {max_wait: 7d}
  snapshots:
    url: s3://your-bucket/levbag
    options: {region: eu-west-1}
learner:
  standbys: 1
  persistence: {size: 50Gi}
scorers:
  enabled: true
  autoscaling: {kind: keda}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - ports: [{port: 9092}, {port: 443}]
