{{- range include "levbag.components" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "levbag.componentMetadata" (list $ .) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "levbag.componentSelector" (list $ .) | nindent 4 }}
  ports:
    - name: http
      port: {{ include "levbag.port" $ }}
      targetPort: http
{{- end }}
