# The service's own config: see docs/reference/configuration.md. It needs kafka."bootstrap.servers" and
# topics.events or serve.enabled. `name` is by default the release's, and the chart sets `role` and
# `state_dir`.
config: {}

# POST /v1/predict, behind the Service <release>-levbag-predict. Its limits go in config.serve.
serve:
  enabled: false
  # Give one of these two, or set config.serve.allow_anonymous.
  token: ""  # The chart keeps it in a Secret.
  tokenSecret: ""  # The name of an existing Secret with the key `token`.
  tlsSecret: ""  # The name of an existing Secret with tls.crt and tls.key. Without one, plain HTTP.
  # For how long a pod that is to stop goes on answering, while the Service stops sending to it.
  preStopSeconds: 10
  service:
    type: ClusterIP
    annotations: {}

# No image is published: build the Dockerfile, and push it where your nodes can pull it.
image:
  repository: levbag
  tag: ""  # By default the chart's appVersion.
  digest: ""  # It wins over the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# Variables for every pod, as in a container's spec. The config uses one as ${NAME}.
env: []
envFrom: []

# Names of existing Secrets. Each key of one becomes the file /etc/secrets/<name>/<key>.
secretMounts: []

# For every pod, as in a pod's spec. The mounts are those of levbag's own container.
extraVolumes: []
extraVolumeMounts: []
initContainers: []  # One without a securityContext gets one that meets the restricted level.

# Labels for every object and pod, except the learner's claims.
commonLabels: {}

# An existing ReadWriteMany claim to keep snapshots on, in place of a bucket in config.snapshots.url.
snapshotsClaim: ""

learner:
  # Replicas that follow the leader, ready to take over. They need shared snapshots.
  standbys: 0
  # The volume holds events that wait for a label, and the snapshots unless those are shared.
  persistence:
    enabled: true
    size: 10Gi
    storageClass: ""  # By default the cluster's.
  resources:
    requests:
      cpu: 500m
    limits:
      memory: 2Gi  # The request too, unless you give one.
  podAnnotations: {}
  podLabels: {}  # The pod of `helm test` gets these too.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default, different nodes where possible. One without a labelSelector gets these pods'.
  topologySpreadConstraints: []

# Stateless replicas that take over the predicting. They need shared snapshots.
scorers:
  enabled: false
  replicas: 2  # Without autoscaling.
  autoscaling:
    kind: none  # Or hpa, on CPU use, or keda, on lag.
    minReplicas: 2
    maxReplicas: 6  # Scorers beyond the number of partitions have nothing to do.
    hpa:
      cpuPercent: 70  # Of the request.
    keda:
      lagRecords: 10000  # For each scorer.
      authenticationRef: {}  # KEDA logs in to Kafka by itself: {name: a TriggerAuthentication}.
      metadata: {}  # Laid over each trigger's, such as {tls: enable}.
  resources:
    requests:
      cpu: "1"
    limits:
      memory: 2Gi
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# Only readiness asks for Kafka and a restored model, so neither an outage nor a long recovery
# restarts a pod.
probes:
  startup: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
  liveness: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

serviceAccount:
  existing: ""  # By default the chart makes one.
  annotations: {}  # For a cloud identity that may use the bucket.

# Where the platform chooses the ids, as OpenShift does, set all three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# A node drain takes one pod at a time of the learner's, if it has standbys, and of the scorers.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  from: []  # Peers that may reach the port of metrics and status, such as Prometheus.
  clients: []  # Peers that may ask for predictions, with serve.enabled.
  egress: []  # Rules for Kafka, the bucket and any registry; DNS is added. None leaves egress open.

# These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: ""  # The address of your copy of docs/runbook.md, for each alert's runbook_url.
  alertLabels: {}  # For every alert, such as {team: risk}. Each already has `namespace`.
  alerts: {}  # By name, such as {LevbagInputDrift: {enabled: false}} or {...: {labels: {severity: info}}}.

# A ConfigMap for Grafana's sidecar. The dashboard shows every model, so one release is enough.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
