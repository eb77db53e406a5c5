{{- if .Values.prometheusRule.enabled }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- /* Narrowed to this release's model, so that two releases don't raise each alert twice. */}}
{{- $ours := printf "model=%q" (include "levbag.model" .) }}
{{- range $alerts.groups }}
{{- range .rules }}
{{- $_ := set . "expr" (replace "model=~\".+\"" $ours .expr) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "levbag.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
