image:
  # A release's chart names its published image. From a checkout, build infra/Dockerfile and give its full name.
  repository: slateplane
  # Empty means the chart's appVersion.
  tag: ""
  # The pods' imagePullPolicy.
  pullPolicy: IfNotPresent
  # Secrets for pulling the image, such as [{ name: registry }].
  pullSecrets: []

crds:
  # Helm upgrades the CRDs with the release, and leaves them behind on uninstall.
  install: true

admission:
  # The ValidatingAdmissionPolicies. A host older than Kubernetes 1.30 needs false.
  enabled: true

database:
  # A Secret in the release's namespace that holds the Postgres URL.
  # The gateway and the worker need it. Without it the controller serves tenants only.
  secretName: slateplane-database
  # The key of the URL in that Secret.
  secretKey: url
  # A ConfigMap whose key ca.crt holds the CA of the database's certificate, if that is not a public one.
  caConfigMap: ""

metrics:
  # Where every pod serves /metrics. No Service leads there.
  port: 9090
  # A PodMonitor, for the Prometheus Operator.
  podMonitor:
    enabled: false
    # Its labels, by which a Prometheus selects it.
    labels: {}
  # The alerts of alerts.yaml, as a PrometheusRule.
  prometheusRule:
    enabled: false
    # Its labels, by which a Prometheus selects it.
    labels: {}

controller:
  # One leads, and the others stand by.
  replicas: 2
  # More flags for its command.
  args: []
  # More environment variables, as in a container's env.
  env: []
  # The container's requests and limits.
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }
  # Annotations of its pods.
  podAnnotations: {}
  # The PriorityClass of its pods.
  priorityClassName: ""
  # The labels of the nodes on which its pods may run.
  nodeSelector: {}
  # The taints that its pods tolerate.
  tolerations: []

# The pods of every tenant's control plane.
controlPlane:
  # The PriorityClass of tenants' control planes. A change under controlPlane restarts them, a few tenants at a time.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # Secrets in the release's namespace, such as [{ name: registry }]. Each control plane gets a copy.
  pullSecrets: []

gateway:
  # Runs the gateway in this cluster.
  enabled: false
  # The number of pods.
  replicas: 2
  service:
    # The type of the gateway's Service. It speaks plain HTTP.
    type: ClusterIP
    # Annotations of that Service.
    annotations: {}
  # The outside APIs that holders of tasks may call, as in the file of `serve --upstreams`.
  upstreams: {}
  # Secrets in the release's namespace. An upstream names a key as { file: /etc/slateplane/secrets/SECRET/KEY }.
  upstreamSecrets: []
  args: []
  env: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

# Sweeps expired records. While it is off, the gateway's pods do that themselves.
worker:
  enabled: false
  # The number of pods.
  replicas: 1
  args: []
  env: []
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 256Mi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

# Connects tenants' pods to the hosts in their profile's allow.hosts. Without it those cannot be reached.
egressProxy:
  enabled: true
  # The number of pods.
  replicas: 2
  args: []
  env: []
  resources:
    requests: { cpu: 20m, memory: 96Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

# One small pod, by which the controller measures whether the cluster enforces NetworkPolicies.
networkProbe:
  enabled: true
  resources:
    requests: { cpu: 10m, memory: 48Mi }
    limits: { memory: 128Mi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
