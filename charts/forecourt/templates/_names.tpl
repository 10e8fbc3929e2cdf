{{/* (list NAME LENGTH): NAME, or if it is too long, its start and a hash that keeps it distinct. */}}
{{- define "forecourt.fit" -}}
{{- $name := first . -}}
{{- if le (len $name) (last .) -}}
  {{- $name -}}
{{- else -}}
  {{- $name | trunc (sub (last .) 7 | int) | trimAll "-." }}-{{ sha256sum $name | trunc 6 -}}
{{- end -}}
{{- end }}

{{/* CronJobs and CronWorkflows stop at 52 characters. */}}
{{- define "forecourt.name" -}}
{{- include "forecourt.fit" (list .Release.Name 52) -}}
{{- end }}

{{/* (list $ STEP) */}}
{{- define "forecourt.cronJobName" -}}
{{- include "forecourt.fit" (list (printf "%s-%s" (first .).Release.Name (last .).name) 52) -}}
{{- end }}

{{- define "forecourt.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "forecourt.name" .) -}}
{{- end }}

{{/* `forecourt submit` finds a step's CronJob by name, instance and component. */}}
{{- define "forecourt.labels" -}}
app.kubernetes.io/name: forecourt
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* For workflows and Jobs. Argo CD 2 would prune one that had the instance label and no owner. */}}
{{- define "forecourt.runLabels" -}}
{{ omit (include "forecourt.labels" . | fromYaml) "app.kubernetes.io/instance" | toYaml }}
forecourt/release: {{ .Release.Name | quote }}
{{- end }}

{{/* For what Helm itself manages, which workflows, Jobs and pods are not. */}}
{{- define "forecourt.objectLabels" -}}
{{ include "forecourt.labels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}
