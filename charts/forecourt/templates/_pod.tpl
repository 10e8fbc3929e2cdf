{{/*
(list $ STEP): the step's pod, as a Kubernetes pod template. A CronJob takes it as it is and an Argo template
is cut from it, so nightly, backfill and ad-hoc runs cannot drift apart.
*/}}
{{- define "forecourt.pod" -}}
{{- $step := last . -}}
{{- $allocation := include "forecourt.allocation" . | fromYaml -}}
{{- with first . -}}
{{- $ownLabels := set (include "forecourt.labels" . | fromYaml) "app.kubernetes.io/component" $step.name -}}
metadata:
  labels: {{ merge $ownLabels $allocation.labels | toJson }}
  {{- with $allocation.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ include "forecourt.serviceAccountName" . | quote }}
  securityContext: {{ toJson .Values.pod.securityContext }}
  {{- /* A Service named forecourt would otherwise put FORECOURT_* variables in the pod. */}}
  enableServiceLinks: false
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := $allocation.placement }}
  {{- with $value }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  containers:
    - name: main
      image: {{ include "forecourt.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [forecourt]
      args:
        - {{ $step.command }}
        - --config=/etc/forecourt/forecourt.yaml
        {{- range $step.flags }}
        - {{ quote . }}
        {{- end }}
      env:
        {{- include "forecourt.env" (list . $step $allocation.threads) | nindent 8 }}
      {{- with .Values.pod.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      resources: {{ $allocation.resources | default dict | toJson }}
      securityContext: {{ toJson .Values.pod.containerSecurityContext }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: config, mountPath: /etc/forecourt, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- range .Values.pod.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ include "forecourt.name" . | quote }}}}
    - {name: tmp, emptyDir: {}}
    {{- range .Values.pod.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}

{{- define "forecourt.image" -}}
{{- with .Values.image -}}
  {{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{/* (list $ STEP THREADS): the chart's variables, less any that pod.env sets, and then pod.env. */}}
{{- define "forecourt.env" -}}
{{- $root := index . 0 -}}
{{- $step := index . 1 -}}
{{- $threads := dict "value" (index . 2) -}}
{{- $own := merge (dict "FORECOURT_THREADS" $threads "POLARS_MAX_THREADS" $threads) ($step.env | default dict) -}}
{{- if $root.Values.rbac.events -}}
  {{- range $name, $field := dict "POD_NAME" "name" "POD_NAMESPACE" "namespace" "POD_UID" "uid" -}}
    {{- $_ := set $own $name (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" (print "metadata." $field)))) -}}
  {{- end -}}
{{- end -}}
{{- if $step.syncs -}}
  {{- $uri := include "forecourt.mongoUri" $root | fromYaml -}}
  {{- $_ := set $own $uri.variable (dict "valueFrom" (dict "secretKeyRef" $uri.secret)) -}}
{{- end -}}
{{- /* From 4.1, Argo's executor shares these variables, and its default protocol is gRPC. */ -}}
{{- range $root.Values.pod.env -}}
  {{- if regexMatch "^OTEL_EXPORTER_OTLP_.*ENDPOINT$" .name -}}
    {{- $_ := set $own "OTEL_EXPORTER_OTLP_PROTOCOL" (dict "value" "http/protobuf") -}}
  {{- end -}}
{{- end -}}
{{- range $root.Values.pod.env }}{{ $_ := unset $own .name }}{{ end -}}

{{- $env := list -}}
{{- range $name, $source := $own }}{{ $env = append $env (merge (dict "name" $name) $source) }}{{ end -}}
{{- concat $env $root.Values.pod.env | toYaml -}}
{{- end }}

{{/* A branch deployment has no reference to prod's URI, even when one Secret holds both. */}}
{{- define "forecourt.mongoUri" -}}
{{- $variable := include "forecourt.deployment" . | eq "prod" | ternary "MONGO_PPM_URI" "MONGO_PPM_URI_DEV" -}}
variable: {{ $variable }}
secret:
  name: {{ .Values.mongo.secretName | default (print .Release.Name "-mongo") | quote }}
  key: {{ .Values.mongo.secretKey | default $variable | quote }}
{{- end }}
