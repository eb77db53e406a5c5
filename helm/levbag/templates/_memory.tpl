{{/* Bytes in a max_memory or an aggregates_memory, such as 512MiB or 2GB. */}}
{{- define "levbag.sizeBytes" -}}
{{- $text := kindIs "string" . | ternary (toString .) (toString (int64 .)) | lower | nospace | trimSuffix "b" }}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 }}
{{- $number := regexFind "^[0-9.]+" $text }}
{{- mulf $number (get $units (trimPrefix $number $text)) | int64 }}
{{- end }}

{{/* Bytes in a Kubernetes quantity, where case matters and a number may have an exponent. */}}
{{- define "levbag.quantityBytes" -}}
{{- if regexMatch "^[0-9.]+([eE][-+]?[0-9]+)?$" (toString .) }}
{{- float64 . | int64 }}
{{- else if regexMatch "^[0-9.]+(k|Ki|[MGT]i?)$" . }}
{{- include "levbag.sizeBytes" . }}
{{- else }}
{{- fail (printf "%s is no amount of memory for a pod: write one such as 1536Mi or 2Gi" .) }}
{{- end }}
{{- end }}

{{/* Bytes that the champion and the challengers may take together. */}}
{{- define "levbag.budgetBytes" -}}
{{- $sum := 0 }}
{{- range append (values (.Values.config.challengers | default dict)) .Values.config.model }}
{{- $sum = add $sum (include "levbag.sizeBytes" ((. | default dict).max_memory | default "512MiB")) }}
{{- end }}
{{- $sum }}
{{- end }}

{{/* Takes (list $ KEY), where KEY is learner or scorers. The rule is that of docs/reference/snapshots.md. */}}
{{- define "levbag.checkMemory" -}}
{{- $root := first . }}
{{- $key := last . }}
{{- $joins := and (eq $key "learner") (include "levbag.joinsLabels" $root) }}
{{- $overhead := empty $joins | ternary 400 700 }}
{{- $budget := divf (include "levbag.budgetBytes" $root) 1048576 | ceil | int64 }}
{{- $needed := add (mul 2 $budget) $overhead }}
{{- $parts := printf "twice its models' max_memory of %dMi" $budget }}
{{- $cure := "max_memory" }}
{{- if $root.Values.config.aggregates }}
{{- $history := divf (include "levbag.sizeBytes" ($root.Values.config.aggregates_memory | default "256MiB")) 1048576 | ceil | int64 }}
{{- $needed = add $needed (mul 3 $history) }}
{{- $parts = printf "%s, three times the aggregates_memory of %dMi" $parts $history }}
{{- $cure = "max_memory or aggregates_memory" }}
{{- end }}
{{- with (((get $root.Values $key).resources).limits).memory }}
{{- if lt (include "levbag.quantityBytes" . | int64) (mul $needed 1048576) }}
{{- fail (printf "%s.resources.limits.memory is %v, but a pod needs %dMi: %s, plus %dMi. Raise the limit, or lower %s" $key . $needed $parts $overhead $cure) }}
{{- end }}
{{- end }}
{{- end }}
