{{- range include "forecourt.steps" . | fromYamlArray }}
---
# Never scheduled. It holds the Job that `forecourt submit` and `kubectl create job --from` copy.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "forecourt.cronJobName" (list $ .) | quote }}
  labels:
    {{- include "forecourt.objectLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
spec:
  suspend: true
  # The 31st of February, in case it is ever resumed.
  schedule: "0 0 31 2 *"
  # kubectl makes the CronJob the owner of its copies, so these limits apply to them.
  successfulJobsHistoryLimit: 30
  failedJobsHistoryLimit: 30
  {{- include "forecourt.jobTemplate" (list $ .) | nindent 2 }}
{{- end }}
