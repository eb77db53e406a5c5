apiVersion: v1
kind: Pod
metadata:
  {{- /* A label can be what gives a pod its cloud identity, as on Azure, and the test needs that too. */}}
  {{- include "levbag.componentMetadata" (list . .Values.learner.podLabels "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "levbag.podBasics" (list . .Values.learner) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      command:
        - sh
        - -ec
        - |
          levbag check --config /etc/levbag/levbag.yaml
          for url; do
            python3 -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1], timeout=10)' "$url" 2>/dev/null ||
              { echo "No ready pod answers at $url. A pod's /status and log say why."; exit 1; }
            echo "ok  $url"
          done
        - sh
      args:
        {{- range include "levbag.components" . | fromJsonArray }}
        - http://{{ include "levbag.fullname" $ }}-{{ . }}:{{ include "levbag.port" $ }}/readyz
        {{- end }}
      {{- include "levbag.containerBasics" . | nindent 6 }}
      resources:
        requests: {cpu: 100m}
        limits: {memory: 768Mi}
  volumes:
    {{- include "levbag.volumes" (list . "learner") | nindent 4 }}
    - name: data
      emptyDir: {}
