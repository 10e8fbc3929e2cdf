{{/*
The market's forecourt.yaml as pods get it, as a quoted string. Text, from --set-file, stays exactly as it was written.
Helm deletes "<no value>" from whatever it renders, hence the escape.
*/}}
{{- define "forecourt.quotedConfig" -}}
{{- $text := .Values.config -}}
{{- if not (kindIs "string" $text) }}{{ $text = printf "%s\n" (toYaml $text) }}{{ end -}}
{{- quote $text | replace "<no value>" `\x3cno value>` -}}
{{- end }}

{{/* The same as Helm reads it, in JSON. It shapes the DAG, and never reaches a pod. */}}
{{- define "forecourt.config" -}}
{{- $config := .Values.config | default dict -}}
{{- if kindIs "string" $config -}}
  {{- if contains "\x00" $config }}{{ fail "config is not UTF-8. Give the chart what `forecourt config` prints." }}{{ end -}}
  {{- $config = fromYaml $config -}}
  {{- with $config.Error -}}
    {{- fail (printf "config is not a YAML mapping. Give the file with --set-file config=forecourt.yaml. Helm says: %s" .) -}}
  {{- end -}}
{{- end -}}
{{- toJson $config -}}
{{- end }}

{{- define "forecourt.market" -}}
{{- with include "forecourt.config" . | fromJson }}{{ .oem }}/{{ .market }}{{ end -}}
{{- end }}

{{- define "forecourt.deployment" -}}
{{- (include "forecourt.config" . | fromJson).deployment | default "branch" -}}
{{- end }}

{{- define "forecourt.timezone" -}}
{{- (include "forecourt.config" . | fromJson).timezone | default "UTC" -}}
{{- end }}

{{/* (list $ CLASS): the attributes of each component of that class. */}}
{{- define "forecourt.components" -}}
{{- $found := list -}}
{{- range (include "forecourt.config" (first .) | fromJson).components -}}
  {{- if eq (splitList "." .type | last) (last $) -}}
    {{- $found = append $found (.attributes | default dict) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $found -}}
{{- end }}
