# Generated from infra/chart by `npm run manifests`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: slateplane-egress-proxy
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: egress-proxy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: egress-proxy
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slateplane-egress-proxy
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: egress-proxy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-egress-proxy
  labels:
    app.kubernetes.io/name: slateplane
rules:
  # Which pod is calling, and which addresses are the cluster's.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [tenantplane.io]
    resources: [isolationprofiles]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slateplane-egress-proxy
  labels:
    app.kubernetes.io/name: slateplane
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-egress-proxy }
subjects:
  - { kind: ServiceAccount, name: slateplane-egress-proxy, namespace: "slateplane-system" }
---
# Tenants' pods come here for the hosts of their profile's allow.hosts.
apiVersion: v1
kind: Service
metadata:
  name: slateplane-egress-proxy
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: egress-proxy
spec:
  selector:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: egress-proxy
  ports:
    - name: proxy
      port: 3128
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slateplane-egress-proxy
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: egress-proxy
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: egress-proxy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slateplane
        app.kubernetes.io/component: egress-proxy
      annotations:
        prometheus.io/port: "9090"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: slateplane-egress-proxy
      # A Service named slateplane-kubelet would otherwise set SLATEPLANE_KUBELET_PORT, which is a flag.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: slateplane
                    app.kubernetes.io/component: egress-proxy
      containers:
        - name: egress-proxy
          image: "slateplane:0.3.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 20m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - egress-proxy
            - '--host=::'
            - --port=3128
            - --metrics-port=9090
          ports:
            - name: http
              containerPort: 3128
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz?exclude=watch
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          # Keeps serving until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
