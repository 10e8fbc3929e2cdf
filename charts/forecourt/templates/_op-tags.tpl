{{/*
(list $ STEP): the step's size, placement and metadata, from its op_tags over the defaults in `pod`.
This is the only place that reads op_tags. Labels, annotations and node selectors merge key by key;
anything else that the tags give replaces the default whole.
*/}}
{{- define "forecourt.allocation" -}}
{{- $defaults := (first .).Values.pod -}}
{{- $tags := (last .).opTags | default dict -}}
{{- $k8s := include "forecourt.dagsterTag" (list $tags "dagster-k8s/config") | fromJson -}}
{{- $container := $k8s.containerConfig | default dict -}}
{{- $pod := $k8s.podSpecConfig | default dict -}}
{{- $metadata := $k8s.podTemplateSpecMetadata | default dict -}}
{{- $resources := coalesce
      (include "forecourt.dagsterTag" (list $tags "dagster-k8s/resource_requirements") | fromJson)
      $container.resources
      (include "forecourt.ecsResources" $tags | fromYaml)
      $defaults.resources
    | default dict -}}

resources:
  {{- range $kind, $quantities := pick $resources "requests" "limits" }}
  {{ $kind }}:
    {{- range $name, $quantity := $quantities }}
    {{ $name }}: {{ include "forecourt.text" $quantity | quote }}
    {{- end }}
  {{- end }}
threads: {{ include "forecourt.threads" (coalesce ($resources.limits).cpu ($resources.requests).cpu 1) | quote }}
labels: {{ merge (dict) ($metadata.labels | default dict) $defaults.labels | toJson }}
annotations: {{ merge (dict) ($metadata.annotations | default dict) $defaults.annotations | toJson }}
placement:
  nodeSelector: {{ merge (dict) ($pod.nodeSelector | default dict) $defaults.nodeSelector | toJson }}
  tolerations: {{ $pod.tolerations | default $defaults.tolerations | toJson }}
  affinity: {{ $pod.affinity | default $defaults.affinity | toJson }}
  priorityClassName: {{ $pod.priorityClassName | default $defaults.priorityClassName | toJson }}
ignored: {{ concat
      (omit $k8s "containerConfig" "podSpecConfig" "podTemplateSpecMetadata" | keys)
      (omit $container "resources" | keys)
      (omit $pod "nodeSelector" "tolerations" "affinity" "priorityClassName" | keys)
    | sortAlpha | toJson }}
{{- end }}

{{/* (list TAGS KEY), as JSON. Dagster takes a mapping or a JSON string, with fields in snake or camel case. */}}
{{- define "forecourt.dagsterTag" -}}
{{- $tag := get (first .) (last .) | default dict -}}
{{- if kindIs "string" $tag -}}
  {{- $tag = fromJson $tag -}}
  {{- with $tag.Error }}{{ fail (printf "op_tags: %s is not a JSON object: %s" (last $) .) }}{{ end -}}
{{- end -}}
{{- include "forecourt.camelCase" $tag -}}
{{- end }}

{{/* A value as JSON, with its field names in camel case. Keys that are data, such as a label's, stay as they are. */}}
{{- define "forecourt.camelCase" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $field := contains "_" $key | ternary (camelcase $key | untitle) $key -}}
    {{- $isData := has $field (list "labels" "annotations" "matchLabels" "nodeSelector" "requests" "limits") -}}
    {{- $parts = append $parts (printf "%q: %s" $field ($isData | ternary (toJson $value) (include "forecourt.camelCase" $value))) -}}
  {{- end -}}
  {{- printf "{%s}" (join ", " $parts) -}}
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ $parts = append $parts (include "forecourt.camelCase" .) }}{{ end -}}
  {{- printf "[%s]" (join ", " $parts) -}}
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end }}

{{/* An ECS task's size is both reserved and enforced, so it becomes the request and the limit. */}}
{{- define "forecourt.ecsResources" -}}
{{- $size := dict -}}
{{- range $tag, $value := pick . "ecs/cpu" "ecs/memory" "ecs/ephemeral_storage" -}}
  {{- $amount := include "forecourt.text" $value -}}
  {{- if not (regexMatch "^[1-9][0-9]*$" $amount) -}}
    {{- fail (printf "op_tags: %s must be a positive whole number, not %s." $tag $amount) -}}
  {{- else if eq $tag "ecs/cpu" -}}
    {{- $_ := set $size "cpu" (mod $amount 1024 | eq 0 | ternary (div $amount 1024) (printf "%.0fm" (divf (mul $amount 1000) 1024 | ceil))) -}}
  {{- else if eq $tag "ecs/memory" -}}
    {{- $_ := set $size "memory" (print $amount "Mi") -}}
  {{- else -}}
    {{- $_ := set $size "ephemeral-storage" (print $amount "Gi") -}}
  {{- end -}}
{{- end -}}
{{- with $size }}{{ dict "requests" . "limits" . | toYaml }}{{ end -}}
{{- end }}

{{/* A CPU quantity, rounded up. Left alone, a pod with no CPU limit would start a thread for each of the node's cores. */}}
{{- define "forecourt.threads" -}}
{{- $cpu := include "forecourt.text" . -}}
{{- divf (trimSuffix "m" $cpu) (hasSuffix "m" $cpu | ternary 1000 1) | ceil | max 1 -}}
{{- end }}

{{/* A string or a number as text. Printed directly, 1000000 would be 1e+06. */}}
{{- define "forecourt.text" -}}
{{- toJson . | trimAll `"` -}}
{{- end }}
