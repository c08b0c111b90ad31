{{- $metadata := dict "root" . "component" "metrics" -}}
# On a host without a metrics API, the controller asks the kubelets what tenants' pods use. It does so as this
# account, so that no node sees the controller's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "slateplane.metadata" $metadata | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-metrics
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/stats]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slateplane-metrics
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-metrics }
subjects:
  - { kind: ServiceAccount, name: slateplane-metrics, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "slateplane.metadata" $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [slateplane-metrics]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "slateplane.metadata" $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: slateplane-metrics }
subjects:
  - { kind: ServiceAccount, name: slateplane-controller, namespace: {{ .Release.Namespace | quote }} }
