{{/*
The WorkflowTemplate's parts. Helm reads double braces first, so Argo's own tags are written as `raw strings`.

Whatever a pod needs is on its template, not on the workflow: a workflow that calls a template through
templateRef gets nothing else from here.
*/}}

{{/* A run's partition: `date`, or else what forecourt derives from `scheduled-at`, which no retry moves. */}}
{{- define "forecourt.argo.inputs" -}}
- name: date
  default: ""
- name: scheduled-at
  default: {{ `{{workflow.creationTimestamp}}` | quote }}
{{- end }}

{{- define "forecourt.argo.arguments" -}}
- name: date
  value: {{ `{{inputs.parameters.date}}` | quote }}
- name: scheduled-at
  value: {{ `{{inputs.parameters.scheduled-at}}` | quote }}
{{- end }}

{{/* A step as a DAG task. A bare name in `depends` would also accept a step that was skipped. */}}
{{- define "forecourt.argo.task" -}}
- name: {{ .name }}
  template: {{ .name }}
  {{- with .after }}
  depends: {{ . }}.Succeeded
  {{- end }}
  arguments:
    parameters:
      {{- include "forecourt.argo.arguments" . | nindent 6 }}
{{- end }}

{{/* (list $ STEP): the step's pod, as the fields of an Argo container template. */}}
{{- define "forecourt.argo.pod" -}}
{{- $pod := include "forecourt.pod" . | fromYaml -}}
{{- $hardened := dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) -}}
{{- $patch := pick $pod.spec "enableServiceLinks" "imagePullSecrets" -}}
{{- range $kind, $names := (first .).Values.workflow.executor -}}
  {{- range $names -}}
    {{- $_ := set $patch $kind (append (get $patch $kind | default list) (dict "name" . "securityContext" $hardened)) -}}
  {{- end -}}
{{- end -}}
{{- omit $pod.spec "containers" "restartPolicy" "enableServiceLinks" "imagePullSecrets"
    | merge (dict "metadata" $pod.metadata "container" (first $pod.spec.containers) "podSpecPatch" (toYaml $patch))
    | toYaml -}}
{{- end }}

{{/* (list $ STEP): the step's container template. */}}
{{- define "forecourt.argo.step" -}}
{{- $root := first . -}}
{{- $step := last . -}}
{{- $flags := list `--date={{inputs.parameters.date}}` `--scheduled-at={{inputs.parameters.scheduled-at}}` "--outputs-dir=/tmp/outputs" -}}
{{- if and (eq $step.command "coverage-check") $root.Values.workflow.requireInputs -}}
  {{- $flags = append $flags "--require-inputs" -}}
{{- end -}}
{{- $env := dict "OTEL_METRICS_EXPORTER" (dict "value" `{{inputs.parameters.metrics}}`) -}}
{{- $run := merge (dict "flags" (concat ($step.flags | default list) $flags) "env" $env) $step -}}
- name: {{ $step.name }}
  inputs:
    parameters:
      {{- include "forecourt.argo.inputs" . | nindent 6 }}
      - name: metrics
        description: none keeps a past day out of the gauges that alerts watch
        default: otlp
        enum: [otlp, none]
  # A killed pod writes no files, and Argo fails on a missing file that has no default.
  outputs:
    parameters:
      - name: verdict
        valueFrom: {path: /tmp/outputs/verdict, default: error}
      - name: partition
        valueFrom: {path: /tmp/outputs/partition, default: ""}
      - name: summary
        valueFrom: {path: /tmp/outputs/summary, default: ""}
  {{- include "forecourt.argo.retry" $root | nindent 2 }}
  {{- if eq $step.command "coverage-check" }}
  {{- include "forecourt.argo.verdictGauge" $root | nindent 2 }}
  {{- end }}
  {{- include "forecourt.argo.pod" (list $root $run) | nindent 2 }}
{{- end }}

{{/*
For container templates only: around a DAG, the exit code reads -1 and a failed check would run again.

  5, 75      late input, a passing fault
  137, 143   evicted or drained; but a pod that ran out of memory would only do so again
  -1, 0      the pod vanished, or only Argo's sidecar failed

The backoff has no maxDuration, which would also cut the last attempt short, and no cap, which needs Argo 3.7.
*/}}
{{- define "forecourt.argo.retry" -}}
retryStrategy:
  retryPolicy: Always
  expression: lastRetry.exitCode in ["-1", "0", "5", "75", "137", "143"] && !(lastRetry.message contains "OOMKilled")
  limit: {{ .Values.workflow.retry.limit | quote }}
  backoff:
    duration: {{ .Values.workflow.retry.firstWait | quote }}
    factor: {{ .Values.workflow.retry.factor | quote }}
{{- end }}

{{/* The verdict as a gauge on Argo's controller, for clusters that have no OpenTelemetry collector. */}}
{{- define "forecourt.argo.verdictGauge" -}}
metrics:
  prometheus:
    {{- range $verdict, $value := dict "green" "0" "red" "1" }}
    - name: forecourt_coverage_red
      help: Whether the market's latest coverage check failed
      labels:
        - {key: market, value: {{ include "forecourt.market" $ | quote }}}
        - {key: deployment, value: {{ include "forecourt.deployment" $ }}}
      when: {{ printf `'{{outputs.parameters.verdict}}' == '%s' && '{{inputs.parameters.metrics}}' != 'none'` $verdict | quote }}
      gauge: {value: {{ quote $value }}, realtime: false}
    {{- end }}
{{- end }}

{{/* (list $ TASK): one of `downstream` as a DAG task, behind the check if that is blocking. */}}
{{- define "forecourt.argo.downstreamTask" -}}
{{- $task := deepCopy (last .) -}}
{{- if $task.template }}{{ $_ := set $task "template" $task.name }}{{ end -}}
{{- with include "forecourt.gate" (first .) -}}
  {{- $_ := set $task "depends" (empty $task.depends | ternary (print . ".Succeeded") (printf "%s.Succeeded && (%s)" . $task.depends)) -}}
{{- end -}}
{{- list $task | toYaml -}}
{{- end }}

{{/* (list $ TASK): its template, over the identity and hardening of the chart's own pods. */}}
{{- define "forecourt.argo.downstreamTemplate" -}}
{{- $task := last . -}}
{{- $ours := include "forecourt.argo.pod" (list (first .) (dict "name" $task.name "command" "")) | fromYaml -}}
{{- $base := pick $ours "metadata" "serviceAccountName" "securityContext" "podSpecPatch" -}}
{{- range pick $task.template "container" "script" | keys -}}
  {{- $_ := set $base . (pick $ours.container "securityContext") -}}
{{- end -}}
{{- mergeOverwrite $base $task.template (dict "name" $task.name) | list | toYaml -}}
{{- end }}

{{/*
The exit handler. As a task in the DAG, a report that followed a failure would turn the workflow green.
As an exit handler, one that failed would turn it red, hence continueOn. The workflow's deadline does not reach it.
*/}}
{{- define "forecourt.argo.report" -}}
{{- $flags := list
      `--date={{inputs.parameters.date}}` `--scheduled-at={{inputs.parameters.scheduled-at}}`
      (printf "--days=%d" (int .Values.report.days)) "--output=/tmp/report.html" -}}
- name: on-exit
  steps:
    - - name: report
        template: report
        continueOn: {failed: true, error: true}
        arguments:
          parameters:
            - name: date
              value: {{ `{{workflow.parameters.date}}` | quote }}
            - name: scheduled-at
              value: {{ `{{workflow.parameters.scheduled-at}}` | quote }}
- name: report
  inputs:
    parameters:
      {{- include "forecourt.argo.inputs" . | nindent 6 }}
  # Argo shows an artifact in place only if it is not archived and its name ends in .html.
  outputs:
    artifacts:
      - name: report
        path: /tmp/report.html
        archive: {none: {}}
        optional: true
  activeDeadlineSeconds: 900
  {{- include "forecourt.argo.pod" (list . (dict "name" "report" "command" "report" "flags" $flags)) | nindent 2 }}
{{- end }}
