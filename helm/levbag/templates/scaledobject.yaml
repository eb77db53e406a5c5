{{- $scaling := .Values.scorers.autoscaling }}
{{- if and .Values.scorers.enabled (eq $scaling.kind "keda") }}
{{- $topics := .Values.config.topics | default dict }}
{{- $shared := dict
  "bootstrapServers" (include "levbag.qualifiedBrokers" .)
  "consumerGroup" (include "levbag.model" .)
  "lagThreshold" (int $scaling.keda.lagRecords | toString)
  "offsetResetPolicy" ($topics.start | default "earliest") }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "levbag.componentMetadata" (list . "scorer") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "levbag.fullname" . }}-scorer
  minReplicaCount: {{ int $scaling.minReplicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  triggers:
    {{- /* By topic, as the group's other offsets are the learner's, and no scorer can help with those. */}}
    {{- range include "levbag.asList" $topics.events | fromJsonArray }}
    - type: kafka
      metadata:
        {{- mergeOverwrite (dict "topic" (toString .)) $shared ($scaling.keda.metadata | default dict) | toYaml | nindent 8 }}
      {{- with $scaling.keda.authenticationRef }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
