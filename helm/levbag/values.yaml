# The service's config: see docs/reference/configuration.md. Set kafka."bootstrap.servers". Also set
# topics.events, unless serve.enabled is true. `name` defaults to the release name. The chart sets
# `role` and `state_dir`.
config: {}

# Serves POST /v1/predict through the Service <release>-levbag-predict. Set limits in config.serve.
serve:
  enabled: false
  # Set either token or tokenSecret, or set config.serve.allow_anonymous.
  token: ""  # The bearer token that clients must send. The chart stores it in a Secret.
  tokenSecret: ""  # The name of an existing Secret with the key `token`.
  tlsSecret: ""  # The name of an existing Secret with tls.crt and tls.key. Empty means plain HTTP.
  # How long a terminating pod keeps answering, while it is removed from the Service.
  preStopSeconds: 10
  service:
    type: ClusterIP
    annotations: {}

# No image is published: build the Dockerfile, and push it where your nodes can pull it.
image:
  repository: levbag
  tag: ""  # Defaults to the chart's appVersion.
  digest: ""  # Overrides the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# Environment variables for every pod, as in a container's spec. In the config, write ${NAME}.
env: []
envFrom: []

# Names of existing Secrets. Each key is mounted as the file /etc/secrets/<name>/<key>.
secretMounts: []

# Added to every pod, as in a pod's spec. extraVolumeMounts apply only to levbag's container.
extraVolumes: []
extraVolumeMounts: []
initContainers: []  # The default securityContext meets the restricted Pod Security level.

# Labels for every object and pod, except the learner's PersistentVolumeClaims.
commonLabels: {}

# An existing ReadWriteMany claim for shared snapshots, instead of a bucket in config.snapshots.url.
snapshotsClaim: ""

# The StatefulSet that learns. It also predicts, unless scorers are enabled.
learner:
  # Extra replicas that take over if the leader fails. They need shared snapshots.
  standbys: 0
  # The volume holds events that wait for a label, and the snapshots unless they are shared.
  persistence:
    enabled: true
    size: 10Gi
    storageClass: ""  # Empty means the cluster's default class.
  resources:
    requests:
      cpu: 500m
    limits:
      memory: 2Gi  # Also the memory request, unless you set one.
  podAnnotations: {}
  podLabels: {}  # The pod of `helm test` gets these too.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # By default, pods spread over nodes where possible. An omitted labelSelector selects these pods.
  topologySpreadConstraints: []

# Stateless replicas that predict with the learner's newest snapshot. They need shared snapshots.
scorers:
  enabled: false
  replicas: 2  # Used only without autoscaling.
  autoscaling:
    kind: none  # none, hpa (scales on CPU use) or keda (scales on consumer lag).
    minReplicas: 2
    maxReplicas: 6  # Scorers beyond the number of partitions stay idle.
    hpa:
      cpuPercent: 70  # The target CPU use, as a percentage of the CPU request.
    keda:
      lagRecords: 10000  # The target lag per scorer.
      authenticationRef: {}  # KEDA's own Kafka login: {name: <your TriggerAuthentication>}.
      metadata: {}  # Merged into each trigger's metadata, such as {tls: enable}.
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

# Only the readiness probe depends on Kafka and a restored model. So a Kafka outage or a long
# recovery never restarts a pod.
probes:
  startup: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
  liveness: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

serviceAccount:
  existing: ""  # The name of an existing ServiceAccount. If empty, the chart creates one.
  annotations: {}  # For example, to bind a cloud identity with access to the snapshot bucket.

# If the platform assigns the ids, as OpenShift does, set all three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# Lets a node drain evict only one scorer at a time, and one learner pod if there are standbys.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  from: []  # Peers that may reach the metrics and status port, such as Prometheus.
  clients: []  # Peers that may request predictions, if serve.enabled is true.
  egress: []  # Rules for Kafka, the bucket and any registry. DNS is added. Empty allows all egress.

# serviceMonitor and prometheusRule need the Prometheus Operator. In `labels`, put the labels that
# your Prometheus selects them by.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: ""  # The address of your copy of docs/runbook.md, for each alert's runbook_url.
  alertLabels: {}  # Added to every alert, such as {team: risk}. `namespace` is always set.
  # Overrides by alert name, such as {LevbagInputDrift: {enabled: false}} or
  # {LevbagInputDrift: {labels: {severity: info}}}.
  alerts: {}

# A ConfigMap for Grafana's sidecar. The dashboard shows every model, so enable it in one release only.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
