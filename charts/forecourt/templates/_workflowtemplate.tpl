{{- define "forecourt.workflowTemplate" -}}
{{- $steps := include "forecourt.steps" . | fromYamlArray }}
{{- include "forecourt.validateNames" (list . $steps) -}}
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: {{ include "forecourt.name" . | quote }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
spec:
  entrypoint: nightly
  arguments:
    parameters:
      - name: date
        description: The partition, as YYYY-MM-DD. Left empty, it follows from scheduled-at.
        value: ""
      - name: scheduled-at
        description: The instant that the run stands for, in RFC 3339.
        value: {{ `{{workflow.creationTimestamp}}` | quote }}
      - name: allow-unusual-inputs
        description: With true, the steps accept input that the audit finds unusual.
        value: "false"
        enum: ["false", "true"]
  serviceAccountName: {{ include "forecourt.serviceAccountName" . | quote }}
  securityContext:
    {{- toYaml .Values.pod.securityContext | nindent 4 }}
  workflowMetadata:
    labels:
      {{- include "forecourt.runLabels" . | nindent 6 }}
  activeDeadlineSeconds: {{ int64 .Values.workflow.activeDeadlineSeconds }}
  ttlStrategy:
    secondsAfterCompletion: {{ int64 .Values.workflow.ttlSeconds }}
  podGC:
    strategy: OnWorkflowSuccess
  {{- if .Values.report.enabled }}
  onExit: on-exit
  {{- end }}
  templates:
    - name: nightly
      inputs:
        parameters:
          {{- include "forecourt.argo.inputs" . | nindent 10 }}
      # The CronWorkflow's Forbid does not see a run that was submitted by hand. This does.
      synchronization:
        mutexes:
          - name: forecourt-{{ include "forecourt.name" . }}
      dag:
        failFast: false
        tasks:
          {{- range $steps }}
          {{- include "forecourt.argo.task" . | nindent 10 }}
          {{- end }}
          {{- range .Values.downstream }}
          {{- include "forecourt.downstream.task" (list $ . $steps) | nindent 10 }}
          {{- end }}

    {{- $tableSteps := list }}
    {{- range $steps }}{{ if not .syncs }}{{ $tableSteps = append $tableSteps . }}{{ end }}{{ end }}
    {{- with $tableSteps }}
    # A past day rebuilds its tables and nothing else: no sync, no downstream steps, no metrics.
    - name: backfill-day
      inputs:
        parameters:
          {{- include "forecourt.argo.inputs" $ | nindent 10 }}
      dag:
        failFast: false
        tasks:
          {{- range . }}
          {{- include "forecourt.argo.task" . | nindent 10 }}
                - name: metrics
                  value: none
          {{- end }}
    {{- end }}

    {{- range $steps }}
    {{- include "forecourt.argo.step" (list $ .) | nindent 4 }}
    {{- end }}
    {{- range .Values.downstream }}
    {{- if .template }}
    {{- include "forecourt.downstream.template" (list $ .) | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- if .Values.report.enabled }}
    {{- include "forecourt.report" (list . $steps) | nindent 4 }}
    {{- end }}
{{- end }}
