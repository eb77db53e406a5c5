{{- if .Values.scorers.enabled }}
{{- $scorer := list . "scorer" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "levbag.componentMetadata" $scorer | nindent 2 }}
spec:
  {{- if eq .Values.scorers.autoscaling.kind "none" }}
  replicas: {{ int .Values.scorers.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "levbag.componentSelector" $scorer | nindent 6 }}
  template:
    {{- include "levbag.pod" $scorer | nindent 4 }}
{{- end }}
