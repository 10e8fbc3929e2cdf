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
- name: allow-unusual-inputs
  default: "false"
  enum: ["false", "true"]
{{- end }}

{{- define "forecourt.argo.arguments" -}}
{{- range include "forecourt.argo.inputs" . | fromYamlArray }}
- name: {{ .name }}
  value: {{ printf `{{inputs.parameters.%s}}` .name | quote }}
{{- end }}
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
      {{- include "forecourt.argo.arguments" . | trim | nindent 6 }}
{{- end }}

{{/* A patch that lets a container meet the restricted level. */}}
{{- define "forecourt.argo.hardened" -}}
name: {{ . }}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}

{{/* (list $ STEP): the step's pod, as the fields of an Argo container template. */}}
{{- define "forecourt.argo.pod" -}}
{{- $pod := include "forecourt.pod" . | fromYaml -}}
{{- $patch := pick $pod.spec "enableServiceLinks" "imagePullSecrets" -}}
{{- range $kind, $names := (first .).Values.workflow.executor -}}
  {{- range $names -}}
    {{- $_ := set $patch $kind (append (get $patch $kind | default list) (include "forecourt.argo.hardened" . | fromYaml)) -}}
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
{{- /* The parameter only chooses between two constants. Argo cannot drop an argument, so one is an empty date. */ -}}
{{- $flags := list
      `{{=inputs.parameters['allow-unusual-inputs'] == 'true' ? '--allow-unusual-inputs' : '--date='}}`
      `--date={{inputs.parameters.date}}` `--scheduled-at={{inputs.parameters.scheduled-at}}` "--outputs-dir=/tmp/outputs" -}}
{{- $env := dict "OTEL_METRICS_EXPORTER" (dict "value" `{{inputs.parameters.metrics}}`) -}}
{{- $run := merge (dict "flags" (concat ($step.flags | default list) $flags ($step.workflowFlags | default list)) "env" $env) $step -}}
{{- $limit := (((include "forecourt.allocation" . | fromYaml).resources).limits).memory | default "the node had" -}}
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
        valueFrom:
          path: /tmp/outputs/summary
          default: >-
            The step was killed before it could report. If its message says OOMKilled, it needs more memory than
            {{ $limit }}: raise the component's op_tags, upgrade the release, and use argo resubmit, not argo retry.
  {{- include "forecourt.argo.retry" $root | nindent 2 }}
  {{- with $step.gauge }}
  {{- include "forecourt.argo.verdictGauge" (list $root .) | nindent 2 }}
  {{- end }}
  {{- include "forecourt.argo.pod" (list $root $run) | nindent 2 }}
{{- end }}

{{/*
For container templates only: around a DAG, the exit code reads -1 and a failed check would run again.

  5, 75      late input, a passing fault
  137, 143   evicted or drained; but a pod that ran out of memory would only do so again
  255        the node rebooted
  -1, 0      the pod vanished, or only Argo's sidecar failed

The backoff has no maxDuration, which would also cut the last attempt short, and no cap, which needs Argo 3.7.
*/}}
{{- define "forecourt.argo.retry" -}}
retryStrategy:
  retryPolicy: Always
  expression: lastRetry.exitCode in ["-1", "0", "5", "75", "137", "143", "255"] && !(lastRetry.message contains "OOMKilled")
  limit: {{ .Values.workflow.retry.limit | quote }}
  backoff:
    duration: {{ .Values.workflow.retry.firstWait | quote }}
    factor: {{ .Values.workflow.retry.factor | quote }}
{{- end }}

{{/* (list $ GAUGE): the verdict as a gauge on Argo's controller, for clusters that have no OpenTelemetry collector. */}}
{{- define "forecourt.argo.verdictGauge" -}}
metrics:
  prometheus:
    {{- range $verdict, $value := dict "green" "0" "red" "1" }}
    - name: {{ (last $).name }}
      help: {{ (last $).help | quote }}
      labels:
        - {key: market, value: {{ include "forecourt.market" (first $) | quote }}}
        - {key: deployment, value: {{ include "forecourt.deployment" (first $) }}}
      when: {{ printf `'{{outputs.parameters.verdict}}' == '%s' && '{{inputs.parameters.metrics}}' != 'none'` $verdict | quote }}
      gauge: {value: {{ quote $value }}, realtime: false}
    {{- end }}
{{- end }}
