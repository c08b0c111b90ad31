# Generated from infra/chart by `npm run manifests`. Do not edit.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slateplane-worker
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: worker
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slateplane
        app.kubernetes.io/component: worker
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
                    app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: "slateplane:0.3.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - worker
            - '--host=::'
            - --port=8082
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
              containerPort: 8082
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
