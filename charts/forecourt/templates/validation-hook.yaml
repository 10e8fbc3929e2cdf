{{- /*
Runs `forecourt validate --offline` on the new configuration before Helm changes anything. On a first install nothing
else of the release exists yet, so the pod has a ConfigMap of its own, and waits for no account, volume or Secret.
*/ -}}
{{- /* With --reuse-values from 0.1.0, there is no `validation`. */ -}}
{{- $validation := .Values.validation | default (dict "enabled" true) -}}
{{- if $validation.enabled -}}
{{- /* Helm's error quotes this name, and little else. */ -}}
{{- $name := printf "%s-validate-see-its-log" (include "forecourt.fit" (list .Release.Name 40)) -}}
{{- $placedLike := include "forecourt.steps" . | fromYamlArray | first -}}
{{- $step := dict "name" "validate" "command" "validate" "flags" (list "--offline" "--log-format=text") "opTags" $placedLike.opTags -}}
{{- $pod := include "forecourt.pod" (list . $step) | fromYaml | deepCopy -}}
{{- $main := first $pod.spec.containers -}}

{{- if .Values.serviceAccount.create }}{{ $_ := unset $pod.spec "serviceAccountName" }}{{ end -}}
{{- $_ := set $pod.spec "automountServiceAccountToken" false -}}
{{- $_ := set $pod.spec "volumes" (list (dict "name" "config" "configMap" (dict "name" $name)) (dict "name" "tmp" "emptyDir" dict)) -}}
{{- $_ := set $main "volumeMounts" (slice $main.volumeMounts 0 2) -}}
{{- with $validation.resources }}{{ $_ := set $main "resources" . }}{{ end -}}
{{- range concat $main.env ($main.envFrom | default list) -}}
  {{- range pick (.valueFrom | default .) "secretKeyRef" "configMapKeyRef" "secretRef" "configMapRef" -}}
    {{- $_ := set . "optional" true -}}
  {{- end -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  forecourt.yaml: {{ include "forecourt.quotedConfig" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    {{- toYaml $pod | nindent 4 }}
{{- end }}
