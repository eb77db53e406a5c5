# Mutual TLS to the Strimzi cluster `my-cluster`, as the KafkaUser `levbag` with `authentication:
# {type: tls}`. Strimzi creates both Secrets. They must be in the release's namespace.
secretMounts: [my-cluster-cluster-ca-cert, levbag]
config:
  kafka:
    bootstrap.servers: my-cluster-kafka-bootstrap:9093
    security.protocol: SSL
    ssl.ca.location: /etc/secrets/my-cluster-cluster-ca-cert/ca.crt
    ssl.certificate.location: /etc/secrets/levbag/user.crt
    ssl.key.location: /etc/secrets/levbag/user.key
  topics:
    events: [payments]
    labels: [chargebacks]
