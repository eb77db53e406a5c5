{{- range include "levbag.components" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "levbag.componentMetadata" (list $ .) | nindent 2 }}
data:
  levbag.yaml: |
    {{- include "levbag.config" (list $ .) | nindent 4 }}
{{- end }}
