{{- $learner := list . "learner" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "levbag.componentMetadata" $learner | nindent 2 }}
spec:
  serviceName: {{ include "levbag.fullname" . }}-learner
  replicas: {{ add1 .Values.learner.standbys }}
  # Kafka elects the leader, so no pod has to wait for another to start. Nor does an update then
  # wait for an old standby that has stopped, as it can't read a new leader's journal.
  podManagementPolicy: Parallel
  {{- if semverCompare ">=1.35.0-0 <1.35.4-0" .Capabilities.KubeVersion.Version }}
  # These versions of Kubernetes do wait for it, so all pods but one are replaced together.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ max 1 .Values.learner.standbys }}
  {{- end }}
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
