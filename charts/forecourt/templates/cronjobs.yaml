{{- range include "forecourt.steps" . | fromYamlArray }}
{{- $pod := include "forecourt.pod" (list $ .) | fromYaml }}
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
  jobTemplate:
    metadata:
      labels:
        {{- include "forecourt.runLabels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ .name }}
    spec:
      backoffLimit: {{ int64 $.Values.jobs.backoffLimit }}
      activeDeadlineSeconds: {{ int64 $.Values.jobs.activeDeadlineSeconds }}
      ttlSecondsAfterFinished: {{ int64 $.Values.jobs.ttlSeconds }}
      # The first match wins: an answer is final even from a pod that was being evicted.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: main, operator: In, values: [1, 2, 3, 4]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        {{- toYaml $pod | nindent 8 }}
{{- end }}
