# The market's forecourt.yaml, and the only value that must be set: --set-file config=forecourt.yaml, or a mapping here.
# It is stored in a ConfigMap, so write secrets as "{{ env.NAME }}" and supply them through pod.env.
config:

# Before an install or upgrade changes anything, a Job runs `forecourt validate --offline` on `config`.
validation:
  enabled: true
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 256Mi

image:
  repository: forecourt
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Where the MongoDB URI is kept. Only sync pods refer to it.
mongo:
  # Defaults to <release>-mongo.
  secretName: ""
  # Defaults to the deployment's own variable: MONGO_PPM_URI in prod, otherwise MONGO_PPM_URI_DEV.
  secretKey: ""

schedule:
  # In the market's time zone. Avoid the hours that daylight saving skips or repeats.
  cron: ["30 5 * * *"]
  suspend: false
  # How late a missed run may still start. It keeps its scheduled time, and so its partition.
  startingDeadlineSeconds: 14400

workflow:
  # Empty candidates or inventory count as late input and are retried, not graded.
  requireInputs: true
  # Waits of 30 s, 1 min, 2 min ... 64 min: a little over two hours for a step's input to arrive.
  # Keep the first wait short, because Argo sits it out before it accepts a failure as final.
  retry:
    limit: 8
    firstWait: 30s
    factor: 2
  # Runs never overlap, so a run that hangs must end before the next is due.
  activeDeadlineSeconds: 43200
  # How long a finished workflow is kept. A failed one keeps its pods, and so its logs.
  ttlSeconds: 1209600
  # The containers that Argo adds to each pod, which the chart patches to meet the restricted level.
  # For a controller with init-less pods: {initContainers: [], containers: [supervisor]}.
  executor:
    initContainers: [init]
    containers: [wait]

# Your own steps, which a failed blocking check halts. Each is an Argo DAG task whose `template` is written in place.
downstream: []
#  - name: publish
#    depends: dealer-rules.Succeeded
#    template:
#      container: {image: publisher:1.4, command: [publish]}

# Ends every run, red or green, with `forecourt report` as an artifact. Argo needs an artifact repository for it.
report:
  enabled: false
  days: 30
  # After this long, the run ends without its report.
  timeoutSeconds: 900

# Runs `forecourt maintain` on the tables that this deployment owns. Its settings are under `maintain` in `config`.
maintenance:
  # In the market's time zone. By default, after the latest that Sunday's run can end.
  cron: 0 20 * * 0
  suspend: false

# Maintenance, and single steps started with `forecourt submit` or `kubectl create job --from`.
jobs:
  backoffLimit: 3
  activeDeadlineSeconds: 7200
  ttlSeconds: 604800

# What every pod gets. A component's op_tags win over the size, placement and metadata here.
pod:
  # For a component whose op_tags give no size. It fits 2 million vehicles with a 28-day look-back.
  # Helm merges yours into these, so raise the limit with the request.
  resources:
    requests:
      cpu: "2"
      memory: 1Gi
    limits:
      memory: 1Gi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  labels: {}
  annotations: {}
  # Catalog credentials by reference, OTEL_EXPORTER_OTLP_ENDPOINT, and the like.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  containerSecurityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]

serviceAccount:
  create: true
  # Defaults to the release's name.
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  create: true
  # Lets a step post a Warning event on its own pod.
  events: true
  # RoleBinding subjects that get what `forecourt submit` needs, which includes creating any Job in the namespace.
  submitters: []

# On every object, workflow and pod, such as workflows.argoproj.io/controller-instanceid.
commonLabels: {}
