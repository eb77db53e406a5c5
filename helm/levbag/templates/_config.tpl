{{/* The service's config file. Takes (list $ COMPONENT). */}}
{{- define "levbag.config" -}}
{{- $root := first . }}
{{- $config := deepCopy $root.Values.config }}
{{- $_ := set $config "name" (include "levbag.model" $root) }}
{{- $_ = set $config "role" ($root.Values.scorers.enabled | ternary (last .) "all") }}
{{- $_ = set $config "state_dir" "/var/lib/levbag/state" }}
{{- $_ = set $config "http" (dict "listen" (include "levbag.listen" $root)) }}
{{- if $root.Values.snapshotsClaim }}
{{- $_ = set $config "snapshots" (set ($config.snapshots | default dict) "url" "/var/lib/snapshots") }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{- define "levbag.listen" -}}
{{ (.Values.config.http).listen | default "0.0.0.0:9464" }}
{{- end }}

{{- define "levbag.port" -}}
{{ include "levbag.listen" . | splitList ":" | last }}
{{- end }}

{{/* Not empty if every pod can reach the snapshots. */}}
{{- define "levbag.sharesSnapshots" -}}
{{ if or .Values.snapshotsClaim (.Values.config.snapshots).url }}true{{ end }}
{{- end }}

{{/* Not empty if events wait for late labels. */}}
{{- define "levbag.joinsLabels" -}}
{{ if or (kindIs "map" .Values.config.late_labels) (.Values.config.topics).labels }}true{{ end }}
{{- end }}

{{/* A setting that is one name or several, as a JSON list. */}}
{{- define "levbag.asList" -}}
{{ kindIs "slice" . | ternary . (list .) | toJson }}
{{- end }}
