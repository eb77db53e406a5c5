{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- /* Narrowed to this release's model, so that two releases don't raise each alert twice. */}}
{{- $ours := printf "model=%q" (include "levbag.model" .) }}
{{- /* An AlertmanagerConfig gets only the alerts that have its own namespace as a label. */}}
{{- $namespace := dict "namespace" .Release.Namespace }}
{{- $groups := list }}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- $own := get ($values.alerts | default dict) .alert | default dict }}
    {{- if dig "enabled" true $own }}
      {{- $_ := set . "expr" (replace "model=~\".+\"" $ours .expr) }}
      {{- $_ = set . "labels" (include "levbag.mergedLabels" (list .labels $namespace $values.alertLabels $own.labels) | fromYaml) }}
      {{- $_ = set .annotations "runbook_url" (replace "docs/runbook.md" ($values.runbookUrl | default "docs/runbook.md") .annotations.runbook) }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- if $rules }}
    {{- $groups = append $groups (set . "rules" $rules) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "levbag.metadata" (list . $values.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
