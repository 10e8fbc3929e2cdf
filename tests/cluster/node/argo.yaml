apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow-controller-configmap
data:
  # Long enough for a test to look at the pods of a workflow that succeeded.
  podGCDeleteDelayDuration: 10m
  metricsConfig: |
    secure: false
  artifactRepository: |
    s3:
      endpoint: "@ADDRESS@:8333"
      insecure: true
      bucket: artifacts
      accessKeySecret: {name: lake, key: id}
      secretKeySecret: {name: lake, key: secret}
