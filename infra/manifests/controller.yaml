# Generated from infra/chart by `npm run manifests`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: slateplane-controller
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: controller
---
# Tenants' API servers come here for logs, exec, attach and port-forward. Every replica serves it.
apiVersion: v1
kind: Service
metadata:
  name: slateplane-kubelet
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: kubelet
spec:
  selector:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: controller
  ports:
    - name: kubelet
      port: 10250
      targetPort: kubelet
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slateplane-controller
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: slateplane
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slateplane
        app.kubernetes.io/component: controller
      annotations:
        prometheus.io/port: "9090"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: slateplane-controller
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
                    app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "slateplane:0.3.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - controller
            - --kubelet-port=10250
            - '--host=::'
            - --port=8081
            - --metrics-port=9090
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: "slateplane-database"
                  key: "url"
                  optional: true
            - name: SLATEPLANE_DB_LOGIN_FILE
              value: /etc/slateplane/login/url
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: http
              containerPort: 8081
            - name: metrics
              containerPort: 9090
            - name: kubelet
              containerPort: 10250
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
