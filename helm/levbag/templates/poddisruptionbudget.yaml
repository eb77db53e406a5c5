{{- range include "levbag.components" . | fromJsonArray }}
{{- /* A lone learner has none: it could only block a drain, or do nothing. */}}
{{- if and $.Values.podDisruptionBudget.enabled (or (eq . "scorer") $.Values.learner.standbys) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "levbag.componentMetadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Kafka is down no pod is ready, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "levbag.componentSelector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
