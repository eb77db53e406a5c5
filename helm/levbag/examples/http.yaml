# A checkout service requests predictions from two or more scorers over HTTPS. There is no events
# topic: only the labels (chargebacks) arrive through Kafka.
# First create the Secrets `fraud-token` (key: token) and `fraud-tls` (keys: tls.crt and tls.key),
# and the ReadWriteMany claim `models`.
config:
  kafka:
    bootstrap.servers: kafka:9092
  topics:
    labels: [chargebacks]
  late_labels: {max_wait: 7d}
  serve: {timeout: 2s}
snapshotsClaim: models
serve:
  enabled: true
  tokenSecret: fraud-token
  tlsSecret: fraud-tls
learner:
  standbys: 1
scorers:
  enabled: true
  autoscaling: {kind: hpa}
networkPolicy:
  enabled: true
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: shop}
      podSelector:
        matchLabels: {app.kubernetes.io/name: checkout}
