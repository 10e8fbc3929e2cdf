{{/*
(list $ STEPS): the exit handler. As a task of the night, a report that followed a failure would turn the workflow green.
As an exit handler, one that failed would turn it red, hence continueOn.
*/}}
{{- define "forecourt.report" -}}
{{- $root := first . -}}
{{- $like := first (last .) -}}
{{- range last . }}{{ if .sizesReport }}{{ $like = . }}{{ end }}{{ end -}}
{{- $flags := list
      `--date={{workflow.parameters.date}}` `--scheduled-at={{workflow.parameters.scheduled-at}}`
      (printf "--days=%d" (int $root.Values.report.days)) "--output=/tmp/report.html" -}}
# A DAG, because `steps` ignores continueOn for a pod that is refused or times out.
- name: on-exit
  dag:
    tasks:
      - name: report
        template: report
        continueOn: {failed: true, error: true}
- name: report
  # Argo shows an artifact in place only if it is not archived and its name ends in .html.
  outputs:
    artifacts:
      - name: report
        path: /tmp/report.html
        archive: {none: {}}
        optional: true
  # The workflow's deadline spares an exit handler, and a pod's starts only once it has a node.
  timeout: {{ $root.Values.report.timeoutSeconds | default 900 | int64 }}s
  {{- include "forecourt.argo.pod" (list $root (dict "name" "report" "command" "report" "flags" $flags "opTags" $like.opTags)) | nindent 2 }}
{{- end }}
