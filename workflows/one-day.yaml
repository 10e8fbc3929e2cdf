# One day of one market: the nightly DAG, the sync included.
#
#   argo submit --watch workflows/one-day.yaml -p release=stellantis-us -p date=2027-01-01
#
# With no date, it takes the day that a nightly run would take now. The sync refuses a day older than its last.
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
