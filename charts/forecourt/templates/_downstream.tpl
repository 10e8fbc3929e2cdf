{{/*
(list $ TASK STEPS): one of `downstream` as a DAG task. It waits for the check if that is blocking, and for any step
whose outputs it reads: Argo rejects the whole workflow if a task reads from one that it does not depend on.
*/}}
{{- define "forecourt.downstream.task" -}}
{{- $task := deepCopy (index . 1) -}}
{{- if $task.template }}{{ $_ := set $task "template" $task.name }}{{ end -}}
{{- $named := regexFindAll "[a-z0-9-]+" ($task.depends | default "") -1 -}}
{{- $gate := include "forecourt.gate" (first .) -}}
{{- $conditions := list -}}
{{- range last . -}}
  {{- $reads := regexMatch (printf `\btasks(\.|\[\W+)%s[^\w-]` .name) (toJson $task) -}}
  {{- if or (eq .name $gate) (and $reads (not (has .name $named))) -}}
    {{- $conditions = append $conditions (print .name ".Succeeded") -}}
  {{- end -}}
{{- end -}}
{{- if $conditions -}}
  {{- with $task.depends }}{{ $conditions = append $conditions (printf "(%s)" .) }}{{ end -}}
  {{- $_ := set $task "depends" (join " && " $conditions) -}}
{{- end -}}
{{- list $task | toYaml -}}
{{- end }}

{{/* (list $ TASK): its template, over the identity and hardening of the chart's own pods. */}}
{{- define "forecourt.downstream.template" -}}
{{- $task := last . -}}
{{- $ours := include "forecourt.argo.pod" (list (first .) (dict "name" $task.name "command" "")) | fromYaml -}}
{{- $base := pick $ours "metadata" "serviceAccountName" "securityContext" "podSpecPatch" -}}
{{- range pick $task.template "container" "script" | keys -}}
  {{- $_ := set $base . (pick $ours.container "securityContext") -}}
{{- end -}}
{{- /* In these, Argo's executor is the main container, and there is none beside it but to save a resource's logs. */ -}}
{{- if pick $task.template "resource" "data" -}}
  {{- $patch := fromYaml $ours.podSpecPatch -}}
  {{- $beside := and $task.template.resource ($task.template.archiveLocation).archiveLogs $patch.containers | default list -}}
  {{- $_ := set $patch "containers" (append $beside (include "forecourt.argo.hardened" "main" | fromYaml)) -}}
  {{- $_ := set $base "podSpecPatch" (toYaml $patch) -}}
{{- end -}}
{{- mergeOverwrite $base $task.template (dict "name" $task.name) | list | toYaml -}}
{{- end }}
