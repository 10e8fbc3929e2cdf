# Checks and rules for a range of days, both ends included, a few pods at a time. It never syncs.
#
#   argo submit --watch workflows/backfill.yaml -p release=stellantis-us -p from=2027-01-01 -p to=2027-01-31
#
# A day that fails stops no other day, and fails the workflow. `argo retry` then runs only what failed.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: forecourt-backfill-
spec:
  entrypoint: backfill
  arguments:
    parameters:
      - name: release
        value: stellantis-us
      - name: from
        value: "2027-01-01"
      - name: to
        value: "2027-01-07"
  parallelism: 4
  ttlStrategy: {secondsAfterCompletion: 1209600}
  podGC: {strategy: OnWorkflowSuccess}
  templates:
    - name: backfill
      steps:
        - - name: day
            templateRef:
              name: "{{workflow.parameters.release}}"
              template: backfill-day
            arguments:
              parameters:
                - name: date
                  value: "{{item}}"
            # An empty list would succeed, so a reversed range yields a sentence, which Argo reports as not a list.
            withParam: >-
              {{=date(workflow.parameters.to).Before(date(workflow.parameters.from))
              ? 'the range ends before it starts'
              : toJson(map(
              0..int((date(workflow.parameters.to) - date(workflow.parameters.from)).Hours() / 24),
              date(workflow.parameters.from).AddDate(0, 0, #).Format('2006-01-02')))}}
