{{/* At most 44 characters: with "-learner", that is the longest that a StatefulSet's name may be. */}}
{{- define "levbag.fullname" -}}
{{- $name := replace "." "-" .Release.Name }}
{{- if regexMatch "^[0-9]" $name }}{{/* A Service's name starts with a letter. */}}
{{- $name = print "levbag-" $name }}
{{- else if not (contains "levbag" $name) }}
{{- $name = print $name "-levbag" }}
{{- end }}
{{- if gt (len $name) 44 }}
{{- $name = print (trunc 35 $name) "-" (sha256sum $name | trunc 8) }}
{{- end }}
{{- $name }}
{{- end }}

{{- define "levbag.model" -}}
{{ .Values.config.name | default .Release.Name }}
{{- end }}

{{- define "levbag.serviceAccount" -}}
{{ .Values.serviceAccount.existing | default (include "levbag.fullname" .) }}
{{- end }}

{{- define "levbag.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The components that run the service, as a JSON list. */}}
{{- define "levbag.components" -}}
{{ .Values.scorers.enabled | ternary (list "learner" "scorer") (list "learner") | toJson }}
{{- end }}

{{- define "levbag.selector" -}}
app.kubernetes.io/name: levbag
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "levbag.componentSelector" -}}
{{ include "levbag.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "levbag.labels" -}}
{{ include "levbag.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* Maps of labels as one, in which a later map wins. Takes a list, which may have nulls. */}}
{{- define "levbag.mergedLabels" -}}
{{- $merged := dict }}
{{- range . }}
{{- range $key, $value := . }}
{{- $_ := set $merged $key $value }}
{{- end }}
{{- end }}
{{- toYaml $merged }}
{{- end }}

{{/* The metadata of a component's object. Takes (list $ COMPONENT) or (list $ MORE_LABELS COMPONENT). */}}
{{- define "levbag.componentMetadata" -}}
{{- $root := first . }}
{{- $own := set (include "levbag.labels" $root | fromYaml) "app.kubernetes.io/component" (last .) -}}
name: {{ include "levbag.fullname" $root }}-{{ last . }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "levbag.mergedLabels" (list $root.Values.commonLabels (rest . | initial | first) $own) | nindent 2 }}
{{- end }}

{{/* The metadata of an object of the whole release. Takes (list $ MORE_LABELS). */}}
{{- define "levbag.metadata" -}}
name: {{ include "levbag.fullname" (first .) }}
namespace: {{ quote (first .).Release.Namespace }}
labels:
  {{- include "levbag.mergedLabels" (list (first .).Values.commonLabels (last .) (include "levbag.labels" (first .) | fromYaml)) | nindent 2 }}
{{- end }}
