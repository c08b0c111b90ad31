# Generated from infra/chart by `npm run manifests`. Do not edit.
---
# What tenants take across the cluster. It holds no Secret, no ConfigMap and no write to a workload.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-tenants
  labels:
    app.kubernetes.io/name: slateplane
rules:
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters, tenanttemplates, isolationprofiles, syncpolicies]
    verbs: [get, list, watch]
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters, tenantclusters/status, tenanttemplates/status]
    verbs: [patch]
  # For expiresAfter.
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters]
    verbs: [delete]
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [slateplane-tenant-namespace]
    verbs: [bind]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [nodes, pods, services, persistentvolumeclaims, resourcequotas, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, servicecidrs, ingressclasses]
    verbs: [get, list, watch]
  # To learn which host names are taken.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
---
# The controller binds this in each tenant's namespace and control-plane namespace.
# To let it sync another kind, add a ClusterRole with the label below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-tenant-namespace
  labels:
    app.kubernetes.io/name: slateplane
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        tenantplane.io/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-tenant-builtins
  labels:
    app.kubernetes.io/name: slateplane
    tenantplane.io/aggregate-to-controller: "true"
rules:
  - apiGroups: [""]
    resources: [pods, services, secrets, configmaps, persistentvolumeclaims, resourcequotas, limitranges]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec, pods/attach, pods/portforward]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/status, pods/ephemeralcontainers, pods/resize]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tenantplane.io]
    resources: [syncdecisions, syncdecisions/status]
    verbs: [get, list, watch, create, update, patch, delete]
---
# Bind it to a team in a namespace that has the label tenantplane.io/template. Anywhere else it is an admin's right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slateplane-tenant-owner
  labels:
    app.kubernetes.io/name: slateplane
rules:
  - apiGroups: [tenantplane.io]
    resources: [tenantclusters]
    verbs: [get, list, watch, create, update, patch, delete]
  # Its tenants' kubeconfigs are Secrets.
  - apiGroups: [""]
    resources: [secrets, pods, persistentvolumeclaims, resourcequotas, events]
    verbs: [get, list, watch]
  - apiGroups: [tenantplane.io]
    resources: [syncdecisions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slateplane-tenants
  labels:
    app.kubernetes.io/name: slateplane
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slateplane-tenants }
subjects:
  - { kind: ServiceAccount, name: slateplane-controller, namespace: "slateplane-system" }
