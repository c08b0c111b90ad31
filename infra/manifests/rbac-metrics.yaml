# Generated from infra/chart by `npm run manifests`. Do not edit.
---
# On a host without a metrics API, the controller asks the kubelets what tenants' pods use. It does so as this
# account, so that no node sees the controller's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slateplane-metrics
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: metrics
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-metrics
  labels:
    app.kubernetes.io/name: slateplane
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
    app.kubernetes.io/name: slateplane
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-metrics }
subjects:
  - { kind: ServiceAccount, name: slateplane-metrics, namespace: "slateplane-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slateplane-metrics
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: metrics
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [slateplane-metrics]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slateplane-metrics
  namespace: slateplane-system
  labels:
    app.kubernetes.io/name: slateplane
    app.kubernetes.io/component: metrics
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: slateplane-metrics }
subjects:
  - { kind: ServiceAccount, name: slateplane-controller, namespace: "slateplane-system" }
