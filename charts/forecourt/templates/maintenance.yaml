{{- /* With --reuse-values from 0.1.0, there is no `maintenance`. */ -}}
{{- $maintenance := .Values.maintenance | default dict -}}
{{- $step := dict "name" "maintain" "command" "maintain" -}}
{{- range include "forecourt.steps" . | fromYamlArray | reverse -}}
  {{- if .syncs }}{{ $_ := set $step "opTags" .opTags }}{{ end -}}
{{- end -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "forecourt.cronJobName" (list . $step) | quote }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $step.name }}
spec:
  schedule: {{ $maintenance.cron | default "0 20 * * 0" | quote }}
  timeZone: {{ include "forecourt.timezone" . | quote }}
  suspend: {{ $maintenance.suspend | default false }}
  concurrencyPolicy: Forbid
  # Without this, a CronJob that is resumed makes up for its last missed run at once, which could be during a night.
  startingDeadlineSeconds: 3600
  {{- include "forecourt.jobTemplate" (list . $step) | nindent 2 }}
