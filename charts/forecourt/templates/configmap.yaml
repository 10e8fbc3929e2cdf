{{- /* Not passed through tpl: the double braces in it are Jinja, for forecourt to resolve. */ -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "forecourt.name" . | quote }}
  labels:
    {{- include "forecourt.objectLabels" . | nindent 4 }}
data:
  forecourt.yaml: {{ include "forecourt.quotedConfig" . }}
