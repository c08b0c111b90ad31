# Generated from infra/chart by `npm run manifests`. Do not edit.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: slateplane-network-probe
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: network-probe
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: network-probe
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: slateplane
              app.kubernetes.io/component: controller
      ports:
        - { protocol: TCP, port: 8083 }
---
# The controller connects to both ports of this pod to measure the condition NetworkEnforced.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slateplane-network-probe
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: network-probe
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: network-probe
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slateplane
        app.kubernetes.io/component: network-probe
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: network-probe
          args: [network-probe]
          image: "slateplane:0.3.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          ports:
            - { name: allowed, containerPort: 8083 }
            - { name: denied, containerPort: 8084 }
          # A node may always reach its pods, so this shows that only the policy keeps the controller out.
          readinessProbe:
            tcpSocket: { port: denied }
            periodSeconds: 5
            timeoutSeconds: 5
