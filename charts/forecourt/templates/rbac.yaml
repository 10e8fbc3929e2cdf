{{- if .Values.rbac.create -}}
{{- $name := include "forecourt.name" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
rules:
  # How Argo's executor reports a pod's outputs. Without it, every step exits 64.
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
  {{- if .Values.rbac.events }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "forecourt.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- with .Values.rbac.submitters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-submit
  labels:
    {{- include "forecourt.objectLabels" $ | nindent 4 }}
rules:
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-submit
  labels:
    {{- include "forecourt.objectLabels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-submit}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
