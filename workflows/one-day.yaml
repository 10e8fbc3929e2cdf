# One day of one market: the nightly DAG, the sync included.
#
#   argo submit --watch workflows/one-day.yaml -p release=stellantis-us -p date=2027-01-01
#
# With no date, it takes the day that a nightly run would take now. The sync refuses a day older than its last.
# Add -p allow-unusual-inputs=true to accept input that the audit finds unusual, for this run only.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: forecourt-day-
spec:
  entrypoint: one-day
  arguments:
    parameters:
      - name: release
        value: stellantis-us
      - name: date
        value: ""
      - name: allow-unusual-inputs
        value: "false"
        enum: ["false", "true"]
      - name: service-account
        description: Give this if the release sets serviceAccount.name.
        value: "{{workflow.parameters.release}}"
  # What the release's own workflow gives to a `downstream` step that is a templateRef.
  serviceAccountName: "{{workflow.parameters.service-account}}"
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  activeDeadlineSeconds: 43200
  ttlStrategy: {secondsAfterCompletion: 1209600}
  podGC: {strategy: OnWorkflowSuccess}
  templates:
    - name: one-day
      steps:
        - - name: market
            templateRef:
              name: "{{workflow.parameters.release}}"
              template: nightly
            arguments:
              parameters:
                - name: date
                  value: "{{workflow.parameters.date}}"
                - name: allow-unusual-inputs
                  value: "{{workflow.parameters.allow-unusual-inputs}}"
