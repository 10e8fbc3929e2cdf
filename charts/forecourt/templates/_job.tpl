{{/* (list $ STEP): the Job of a CronJob. */}}
{{- define "forecourt.jobTemplate" -}}
{{- $root := first . -}}
jobTemplate:
  metadata:
    labels:
      {{- include "forecourt.runLabels" $root | nindent 6 }}
      app.kubernetes.io/component: {{ (last .).name }}
  spec:
    backoffLimit: {{ int64 $root.Values.jobs.backoffLimit }}
    activeDeadlineSeconds: {{ int64 $root.Values.jobs.activeDeadlineSeconds }}
    ttlSecondsAfterFinished: {{ int64 $root.Values.jobs.ttlSeconds }}
    # The first match wins: an answer is final even from a pod that was being evicted.
    podFailurePolicy:
      rules:
        - action: FailJob
          onExitCodes: {containerName: main, operator: In, values: [1, 2, 3, 4]}
        - action: Ignore
          onPodConditions: [{type: DisruptionTarget, status: "True"}]
    template:
      {{- include "forecourt.pod" . | fromYaml | toYaml | nindent 6 }}
{{- end }}
