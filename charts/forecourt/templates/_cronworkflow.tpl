{{- define "forecourt.cronWorkflow" -}}
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: {{ include "forecourt.name" . | quote }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
spec:
  schedules:
    {{- toYaml .Values.schedule.cron | nindent 4 }}
  timezone: {{ include "forecourt.timezone" . | quote }}
  suspend: {{ .Values.schedule.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: {{ int64 .Values.schedule.startingDeadlineSeconds }}
  # High enough to leave it to the template's ttlStrategy. Argo would keep one failure.
  successfulJobsHistoryLimit: 30
  failedJobsHistoryLimit: 30
  workflowMetadata:
    labels:
      {{- include "forecourt.runLabels" . | nindent 6 }}
  # A reference and arguments only, so that it also runs under templateReferencing: Strict.
  workflowSpec:
    workflowTemplateRef:
      name: {{ include "forecourt.name" . | quote }}
    arguments:
      parameters:
        - name: date
          value: ""
        - name: scheduled-at
          value: {{ `{{workflow.scheduledTime}}` | quote }}
{{- end }}
