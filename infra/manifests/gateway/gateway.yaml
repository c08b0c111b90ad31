# Generated from infra/chart by `npm run manifests`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: slateplane-gateway
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: gateway
---
apiVersion: v1
kind: Service
metadata:
  name: slateplane-gateway
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: gateway
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: gateway
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slateplane-gateway
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: gateway
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slateplane
        app.kubernetes.io/component: gateway
      annotations:
        prometheus.io/port: "9090"
        prometheus.io/scrape: "true"
    spec:
      automountServiceAccountToken: false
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
                    app.kubernetes.io/component: gateway
      containers:
        - name: gateway
          image: "slateplane:0.3.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - serve
            - '--host=::'
            - --port=8080
            - --metrics-port=9090
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: "slateplane-database"
                  key: "url"
                  optional: false
            - name: SLATEPLANE_DB_LOGIN_FILE
              value: /etc/slateplane/login/url
          ports:
            - name: http
              containerPort: 8080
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
          volumeMounts:
            - name: database-login
              mountPath: /etc/slateplane/login
              readOnly: true
      volumes:
        - name: database-login
          secret:
            secretName: "slateplane-database"
            optional: true
            items:
              - key: "url"
                path: url
