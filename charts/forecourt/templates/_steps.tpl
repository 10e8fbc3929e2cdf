{{/*
The market's steps, in order. The DAG, the CronJobs and the notes are all drawn from this list, and no other
template knows a step by name.

  name            the task, the template, the CronJob's suffix and the component label
  command         forecourt's subcommand
  flags           what every run of the step is given
  workflowFlags   what only a workflow's run is given
  opTags          its component's op_tags
  after           the step that must have succeeded, if any
  syncs           it gets the MongoDB URI, and is left out of backfills
  gauge           the name and help of a metric on Argo's controller, which is 1 when its verdict is red
  sizesReport     the report, which may plan this step, needs as large a pod
*/}}
{{- define "forecourt.steps" -}}
{{- include "forecourt.validate" . -}}
{{- $steps := list -}}
{{- $after := include "forecourt.gate" . -}}

{{- range include "forecourt.components" (list . "CandidatesOutputComponent") | fromYamlArray -}}
  {{- if hasKey . "coverage_check" -}}
    {{- $steps = append $steps (dict
          "name" "coverage-check" "command" "coverage-check" "opTags" .op_tags
          "workflowFlags" ($.Values.workflow.requireInputs | ternary (list "--require-inputs") list)
          "gauge" (dict "name" "forecourt_coverage_red" "help" "Whether the market's latest coverage check failed")) -}}
  {{- end -}}
{{- end -}}

{{- range include "forecourt.components" (list . "DealerRulesComponent") | fromYamlArray -}}
  {{- $steps = append $steps (dict
        "name" "dealer-rules" "command" "dealer-rules" "opTags" .op_tags "after" $after "sizesReport" true) -}}
  {{- $after = "dealer-rules" -}}
{{- end -}}

{{- range $i, $sync := include "forecourt.components" (list . "DealerRulesMongoComponent") | fromYamlArray -}}
  {{- $name := .name | default .collection | toString -}}
  {{- $suffix := regexReplaceAll "[^a-z0-9]+" (lower $name) "-" | trimAll "-" -}}
  {{- $steps = append $steps (dict
        "name" (include "forecourt.fit" (list (eq $i 0 | ternary "mongo-sync" (print "mongo-sync-" $suffix)) 63))
        "command" "mongo-sync" "flags" (list (print "--name=" $name)) "opTags" .op_tags "after" $after "syncs" true) -}}
{{- end -}}

{{- if not $steps -}}
  {{- fail "config.components has no coverage_check, DealerRulesComponent or DealerRulesMongoComponent." -}}
{{- end -}}
{{- toYaml $steps -}}
{{- end }}

{{/* A pattern for the types of component that are read above. */}}
{{- define "forecourt.stepTypes" -}}
(^|\.)(CandidatesOutput|DealerRules|DealerRulesMongo)Component$
{{- end }}

{{/* "coverage-check" when any check, of whatever name, is blocking, and otherwise nothing. */}}
{{- define "forecourt.gate" -}}
{{- range include "forecourt.components" (list . "CandidatesOutputComponent") | fromYamlArray -}}
  {{- if (.coverage_check).blocking }}coverage-check{{ end -}}
{{- end -}}
{{- end }}
