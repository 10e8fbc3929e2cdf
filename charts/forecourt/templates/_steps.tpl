{{/*
The market's steps, in order. The DAG, the CronJobs and the notes are all drawn from this list.

  name      the task, the template, the CronJob's suffix and the component label
  command   forecourt's subcommand
  flags     what every run of the step is given
  opTags    its component's op_tags
  after     the step that must have succeeded, if any
*/}}
{{- define "forecourt.steps" -}}
{{- include "forecourt.validate" . -}}
{{- $after := include "forecourt.gate" . -}}

{{- range include "forecourt.components" (list . "CandidatesOutputComponent") | fromYamlArray }}
{{- if hasKey . "coverage_check" }}
- name: coverage-check
  command: coverage-check
  opTags: {{ toJson .op_tags }}
{{- end }}
{{- end }}

{{- range include "forecourt.components" (list . "DealerRulesComponent") | fromYamlArray }}
- name: dealer-rules
  command: dealer-rules
  opTags: {{ toJson .op_tags }}
  after: {{ quote $after }}
  {{- $after = "dealer-rules" }}
{{- end }}

{{- range $i, $sync := include "forecourt.components" (list . "DealerRulesMongoComponent") | fromYamlArray }}
  {{- $name := .name | default .collection | toString }}
  {{- $suffix := regexReplaceAll "[^a-z0-9]+" (lower $name) "-" | trimAll "-" }}
- name: {{ include "forecourt.fit" (list (eq $i 0 | ternary "mongo-sync" (print "mongo-sync-" $suffix)) 63) }}
  command: mongo-sync
  flags: [{{ print "--name=" $name | quote }}]
  opTags: {{ toJson .op_tags }}
  after: {{ quote $after }}
{{- end }}
{{- end }}

{{/* "coverage-check" when a check is blocking, and otherwise nothing. */}}
{{- define "forecourt.gate" -}}
{{- range include "forecourt.components" (list . "CandidatesOutputComponent") | fromYamlArray -}}
  {{- if (.coverage_check).blocking }}coverage-check{{ end -}}
{{- end -}}
{{- end }}

{{/* (list $ CLASS): the attributes of each component of that class. */}}
{{- define "forecourt.components" -}}
{{- $found := list -}}
{{- range (first .).Values.config.components -}}
  {{- if eq (splitList "." .type | last) (last $) -}}
    {{- $found = append $found (.attributes | default dict) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $found -}}
{{- end }}
