# The nightly DAG of several markets at once, each with its own pods, identity and secrets.
#
#   argo submit --watch workflows/several-markets.yaml -p releases='["stellantis-us", "toyota-ca"]'
#
# With no date, each market takes the day that its own time zone gives. A market that fails stops no other.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: forecourt-markets-
spec:
  entrypoint: markets
  arguments:
    parameters:
      - name: releases
        value: '["stellantis-us", "toyota-ca"]'
      - name: date
        value: ""
  activeDeadlineSeconds: 43200
  ttlStrategy: {secondsAfterCompletion: 1209600}
  podGC: {strategy: OnWorkflowSuccess}
  templates:
    - name: markets
      steps:
        - - name: market
            templateRef:
              name: "{{item}}"
              template: nightly
            arguments:
              parameters:
                - name: date
                  value: "{{workflow.parameters.date}}"
            withParam: "{{workflow.parameters.releases}}"
