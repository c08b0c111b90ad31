# Generated from infra/chart by `npm run manifests`. Do not edit.
---
# Classes, and their mirror in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-contexts
  labels:
    app.kubernetes.io/name: slateplane
rules:
  # Nothing in Kubernetes acts on the last four verbs. Holding them lets the controller grant them without "escalate" or "bind".
  - apiGroups: [kslate.dev]
    resources: [sharedcontexts]
    verbs: [get, list, watch, write, claim, manage, delete-records]
  - apiGroups: [kslate.dev]
    resources: [sharedcontexts/status]
    verbs: [patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# What the gateway needs to verify tokens: public keys, and which accounts, pods and tenants exist.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-identities
  labels:
    app.kubernetes.io/name: slateplane
rules:
  - nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts, pods]
    verbs: [list, watch]
  # Its uid tells this cluster from another that uses the same database.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slateplane-contexts
  labels:
    app.kubernetes.io/name: slateplane
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-contexts }
subjects:
  - { kind: ServiceAccount, name: slateplane-controller, namespace: "slateplane-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slateplane-identities
  labels:
    app.kubernetes.io/name: slateplane
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-identities }
subjects:
  - { kind: ServiceAccount, name: slateplane-controller, namespace: "slateplane-system" }
