{{- $scaling := .Values.scorers.autoscaling }}
{{- if and .Values.scorers.enabled (eq $scaling.kind "hpa") }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "levbag.componentMetadata" (list . "scorer") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "levbag.fullname" . }}-scorer
  minReplicas: {{ int $scaling.minReplicas }}
  maxReplicas: {{ int $scaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $scaling.hpa.cpuPercent }}}
  behavior:
    # Every change rebalances the group, so a short burst isn't worth one.
    scaleUp: {stabilizationWindowSeconds: 60}
{{- end }}
