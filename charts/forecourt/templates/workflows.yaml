{{- /*
A List, to fix the order. Helm would create the CronWorkflow first, and Argo, finding no template for it,
would leave it unscheduled until its next resync, 20 minutes on.
*/ -}}
apiVersion: v1
kind: List
metadata:
  name: {{ include "forecourt.name" . | quote }}
items:
  - {{ include "forecourt.workflowTemplate" . | indent 4 | trim }}
  - {{ include "forecourt.cronWorkflow" . | indent 4 | trim }}
