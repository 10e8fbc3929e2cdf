{{/*
Refuses values that would render, but make the DAG and the binary disagree. Shapes are in values.schema.json;
what needs a sentence of explanation is here. The rest of `config` is for validation-hook.yaml.
*/}}
{{- define "forecourt.validate" -}}
{{- $config := include "forecourt.config" . | fromJson -}}
{{- $inline := "Give the chart the one file that `forecourt config` prints." -}}
{{- if $config.extends -}}
  {{- fail (print "config.extends names files, which the chart cannot read. " $inline) -}}
{{- end -}}
{{- if not (and (hasKey $config "oem") (hasKey $config "market") (kindIs "slice" $config.components) $config.components) -}}
  {{- fail "Set `config` to the market's forecourt.yaml, with at least oem, market and components." -}}
{{- end -}}
{{- range $key, $value := pick $config "oem" "market" "timezone" "deployment" -}}
  {{- include "forecourt.requireLiteral" (list (print "config." $key) $value) -}}
  {{- include "forecourt.requireStrings" (list (print "config." $key) $value) -}}
{{- end -}}
{{- if not (regexMatch "^UTC$|/" (include "forecourt.timezone" .)) -}}
  {{- fail (printf "config.timezone is %s. Use UTC or an Area/City name: Argo can miss runs with others." $config.timezone) -}}
{{- end -}}

{{- range $i, $component := $config.components -}}
  {{- $path := printf "config.components[%d]" $i -}}
  {{- if kindIs "string" . -}}
    {{- fail (printf "%s names the file %s, which the chart cannot read. %s" $path . $inline) -}}
  {{- else if not (and (kindIs "map" .) (kindIs "string" .type)) -}}
    {{- fail (printf "%s has no type." $path) -}}
  {{- end -}}
  {{- include "forecourt.requireLiteral" (list (print $path ".type") .type) -}}
  {{- if regexMatch (include "forecourt.stepTypes" $) .type -}}
    {{- include "forecourt.validateAttributes" (list (print $path ".attributes") (.attributes | default dict)) -}}
    {{- if kindIs "string" $.Values.config -}}
      {{- include "forecourt.requireStrings" (list (print $path ".attributes") (pick (.attributes | default dict) "name" "collection")) -}}
    {{- else -}}
      {{- include "forecourt.validateOverrides" (list (print $path ".attributes") (.attributes | default dict) $config.vars) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range .Values.pod.env -}}
  {{- if hasPrefix "MONGO_PPM_URI" .name -}}
    {{- fail (printf "pod.env would give %s to every step. Set mongo.secretName, which only the sync gets." .name) -}}
  {{- else if regexMatch "^FORECOURT_(OEM|MARKET|TIMEZONE|DEPLOYMENT|COMPONENTS|.*__BLOCKING)$" .name -}}
    {{- fail (printf "pod.env sets %s, which the chart would not follow. Set it in `config`." .name) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* (list $ STEPS): steps and downstream tasks each become a template of their own name. */}}
{{- define "forecourt.validateNames" -}}
{{- $taken := list "nightly" "backfill-day" "on-exit" "report" -}}
{{- range concat (last .) (first .).Values.downstream -}}
  {{- if has .name $taken }}{{ fail (printf "Two steps would be named %s. Rename or remove one." .name) }}{{ end -}}
  {{- $taken = append $taken .name -}}
{{- end -}}
{{- end }}

{{/* (list PATH ATTRIBUTES) */}}
{{- define "forecourt.validateAttributes" -}}
{{- $path := index . 0 -}}
{{- $attributes := index . 1 -}}
{{- if kindIs "string" $attributes -}}
  {{- include "forecourt.requireLiteral" (list $path $attributes) -}}
{{- else if kindIs "string" $attributes.coverage_check -}}
  {{- include "forecourt.requireLiteral" (list (print $path ".coverage_check") $attributes.coverage_check) -}}
{{- end -}}

{{- $blocking := ($attributes.coverage_check).blocking -}}
{{- $name := $attributes.name | default $attributes.collection -}}
{{- range $key, $value := dict "coverage_check.blocking" $blocking "op_tags" $attributes.op_tags "name" $name -}}
  {{- include "forecourt.requireLiteral" (list (print $path "." $key) $value) -}}
{{- end -}}
{{- if not (has (kindOf $blocking) (list "invalid" "bool" "slice")) -}}
  {{- fail (printf "%s.coverage_check.blocking must be true, false or a list of check names, unquoted." $path) -}}
{{- end -}}
{{- end }}

{{/* (list PATH ATTRIBUTES VARS): for a `config` that is a mapping, which pods get as Helm has read it. */}}
{{- define "forecourt.validateOverrides" -}}
{{- $path := index . 0 -}}
{{- $attributes := index . 1 -}}
{{- $vars := index . 2 -}}
{{- with $attributes.overrides -}}
  {{- include "forecourt.requireStrings" (list (print $path ".overrides") .) -}}
  {{- range $var, $value := $vars -}}
    {{- if regexMatch (printf `\{\{[^}]*\b%s\b` (regexQuoteMeta $var)) (toJson $attributes.overrides) -}}
      {{- include "forecourt.requireStrings" (list (print "config.vars." $var) $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* (list PATH VALUE): Jinja is resolved in the pod, long after the chart has shaped the DAG. */}}
{{- define "forecourt.requireLiteral" -}}
{{- if regexMatch `\{[{%]` (toJson (last .)) -}}
  {{- fail (printf "%s is templated, and the chart cannot resolve it. Write the value out." (first .)) -}}
{{- end -}}
{{- end }}

{{/* (list PATH VALUE): a dealer code that Helm has read as a number is already another code. */}}
{{- define "forecourt.requireStrings" -}}
{{- $path := first . -}}
{{- $value := last . -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) -}}
  {{- range $key, $item := $value -}}
    {{- include "forecourt.requireStrings" (list (printf (kindIs "map" $value | ternary "%s.%s" "%s[%d]") $path $key) $item) -}}
  {{- end -}}
{{- else if not (has (kindOf $value) (list "invalid" "string")) -}}
  {{- fail (printf "%s must be a quoted string, and Helm read it as %s. Unquoted, 01007 becomes 519 and NO becomes false." $path (toJson $value)) -}}
{{- end -}}
{{- end }}
