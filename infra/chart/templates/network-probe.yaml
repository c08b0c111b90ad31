{{- if .Values.networkProbe.enabled }}
{{- $probe := dict "root" . "component" "network-probe" -}}
# The controller connects to both ports of this pod to measure the condition NetworkEnforced.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "slateplane.metadata" $probe | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "slateplane.selector" "network-probe" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "slateplane.selector" "network-probe" | nindent 8 }}
      {{- with .Values.networkProbe.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "slateplane.podSettings" (dict "root" . "own" .Values.networkProbe) | nindent 6 }}
      containers:
        - name: network-probe
          args: [network-probe]
          {{- include "slateplane.containerSettings" (dict "root" . "own" .Values.networkProbe) | nindent 10 }}
          ports:
            - { name: allowed, containerPort: 8083 }
            - { name: denied, containerPort: 8084 }
          # A node may always reach its pods, so this shows that only the policy keeps the controller out.
          readinessProbe:
            tcpSocket: { port: denied }
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "slateplane.metadata" $probe | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "slateplane.selector" "network-probe" | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "slateplane.selector" "controller" | nindent 14 }}
      ports:
        - { protocol: TCP, port: 8083 }
{{- end }}
