# Confluent Cloud with its Schema Registry. Replace both addresses, and create the Secret first:
#   kubectl create secret generic confluent --from-literal=KAFKA_KEY=... \
#     --from-literal=KAFKA_SECRET=... --from-literal=REGISTRY_LOGIN=KEY:SECRET
envFrom:
  - secretRef: {name: confluent}
config:
  kafka:
    bootstrap.servers: your-cluster.example:9092
    security.protocol: SASL_SSL
    sasl.mechanism: PLAIN
    sasl.username: ${KAFKA_KEY}
    sasl.password: ${KAFKA_SECRET}
  topics:
    events: [payments]
  input:
    format: avro
    schema_registry:
      url: https://your-registry.example
      basic.auth.user.info: ${REGISTRY_LOGIN}
