{{- $learner := list . "learner" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "levbag.componentMetadata" $learner | nindent 2 }}
spec:
  serviceName: {{ include "levbag.fullname" . }}-learner
  replicas: {{ add1 .Values.learner.standbys }}
  # Kafka elects the leader, so no pod has to wait for another to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "levbag.componentSelector" $learner | nindent 6 }}
  template:
    {{- include "levbag.pod" $learner | nindent 4 }}
  {{- if .Values.learner.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.learner.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.learner.persistence.size }}
  {{- end }}
