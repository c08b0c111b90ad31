# Generated from infra/chart by `npm run manifests`. Do not edit.
---
# Holds every pod in a tenant's namespace to the profile, whoever creates it. The controller sets the labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-tenant-hardening
  labels:
    app.kubernetes.io/name: slateplane
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: tenantplane.io/workloads, operator: Exists }]
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
      - { apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers] }
  variables:
    - name: labels
      expression: namespaceObject.metadata.labels
    - name: runtimeClass
      expression: variables.labels[?'tenantplane.io/runtime-class'].orValue('')
  validations:
    - expression: variables.runtimeClass == '' || object.spec.?runtimeClassName.orValue('') == variables.runtimeClass
      messageExpression: "'the isolation profile of this namespace requires runtimeClassName ' + variables.runtimeClass"
      reason: Forbidden
    - expression: >-
        !('tenantplane.io/block-host-path' in variables.labels) ||
        object.spec.?volumes.orValue([]).all(volume, !has(volume.hostPath))
      message: the isolation profile of this namespace blocks hostPath volumes
      reason: Forbidden
    - expression: >-
        !('tenantplane.io/block-privileged' in variables.labels) || (
        object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false)) &&
        object.spec.?initContainers.orValue([]).all(c, !c.?securityContext.?privileged.orValue(false)) &&
        object.spec.?ephemeralContainers.orValue([]).all(c, !c.?securityContext.?privileged.orValue(false)))
      message: the isolation profile of this namespace blocks privileged containers
      reason: Forbidden
---
# Keeps a dedicated tenant's pods on its nodes, and all other pods of tenants' namespaces off every dedicated node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-dedicated-nodes
  labels:
    app.kubernetes.io/name: slateplane
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: tenantplane.io/workloads, operator: Exists }]
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods] }
  variables:
    - name: isNew
      expression: request.operation == 'CREATE'
    - name: owner
      expression: namespaceObject.metadata.labels[?'tenantplane.io/dedicated-tenant'].orValue('')
    # A pod that names no tenant counts as the owner's.
    - name: isOwners
      expression: >-
        variables.owner != '' &&
        object.metadata.?labels[?'tenantplane.io/tenant'].orValue(variables.owner) == variables.owner
    - name: pool
      expression: object.spec.?nodeSelector[?'tenantplane.io/dedicated'].orValue('')
    - name: isHeldToOwnPool
      expression: variables.isOwners && variables.pool == request.namespace
    # What a pod has had from the start is not judged again, so that it can be updated until it has moved.
    - name: earlierTolerations
      expression: "variables.isNew ? [] : oldObject.spec.?tolerations.orValue([])"
  validations:
    - expression: "!variables.isNew || !variables.isOwners || variables.isHeldToOwnPool"
      messageExpression: "'a pod of the dedicated tenant ' + variables.owner + ' needs the nodeSelector tenantplane.io/dedicated=' + request.namespace"
      reason: Forbidden
    - expression: "!variables.isNew || variables.isOwners || variables.pool == ''"
      message: only a pod of the tenant that they are dedicated to may select dedicated nodes
      reason: Forbidden
    - expression: >-
        variables.isHeldToOwnPool || object.spec.?tolerations.orValue([]).all(t,
          !(t.?key.orValue('') in ['', 'tenantplane.io/dedicated']) ||
          !(t.?effect.orValue('') in ['', 'NoSchedule']) ||
          t in variables.earlierTolerations)
      message: only a pod of the tenant that they are dedicated to may tolerate the taint of dedicated nodes
      reason: Forbidden
    - expression: "!variables.isNew || object.spec.?nodeName.orValue('') == ''"
      message: a pod in a tenant's namespace may not set nodeName, which would get it past the taint of dedicated nodes
      reason: Forbidden
---
# Confines the writes that RBAC has to grant the controller across the cluster. Its other rights come from the
# RoleBindings that this lets it make, so the policy stays out of the way of everyone else's pods and Secrets.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-controller-scope
  labels:
    app.kubernetes.io/name: slateplane
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [namespaces] }
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: ["*"], resources: [roles, rolebindings] }
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [UPDATE], resources: [tenantclusters] }
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:slateplane-system:slateplane-controller'
  variables:
    - name: resource
      expression: request.resource.resource
    - name: namespaceLabels
      expression: "namespaceObject == null ? {} : namespaceObject.metadata.?labels.orValue({})"
    - name: isManaged
      expression: >-
        'tenantplane.io/workloads' in variables.namespaceLabels ||
        variables.namespaceLabels[?'tenantplane.io/component'] == optional.of('control-plane')
    - name: isControlPlane
      expression: >-
        request.name.startsWith('cp-x-') &&
        [oldObject == null ? dyn(object) : dyn(oldObject)].all(o,
          o.metadata.?labels[?'tenantplane.io/component'].orValue('') == 'control-plane' ||
          o.metadata.?annotations[?'tenantplane.io/manifest-digest'].hasValue())
    - name: profileKeys
      expression: >-
        ['tenantplane.io/workloads', 'tenantplane.io/runtime-class', 'tenantplane.io/block-host-path',
         'tenantplane.io/block-privileged', 'tenantplane.io/profile-in-force', 'tenantplane.io/pod-security',
         'tenantplane.io/dedicated-tenant',
         'pod-security.kubernetes.io/enforce', 'pod-security.kubernetes.io/warn', 'pod-security.kubernetes.io/audit']
  validations:
    - expression: >-
        variables.resource != 'tenantclusters' ||
        (dyn(object).spec == dyn(oldObject).spec &&
         dyn(object).metadata.?annotations.orValue({}) == dyn(oldObject).metadata.?annotations.orValue({}))
      message: the controller may change only a TenantCluster's status and finalizers
      reason: Forbidden
    - expression: >-
        variables.resource != 'namespaces' || request.operation == 'UPDATE' || variables.isControlPlane
      message: the controller may create and delete only the namespaces of control planes
      reason: Forbidden
    - expression: >-
        variables.resource != 'namespaces' || request.operation == 'DELETE' || !variables.isControlPlane ||
        dyn(object).metadata.labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'restricted'
      message: the namespace of a control plane must enforce restricted Pod Security
      reason: Forbidden
    - expression: >-
        variables.resource != 'namespaces' || request.operation != 'UPDATE' || variables.isControlPlane || (
        !request.name.startsWith('kube-') && request.name != 'slateplane-system' &&
        [[dyn(object).metadata.?labels.orValue({}), dyn(oldObject).metadata.?labels.orValue({})],
         [dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})]
        ].all(pair, pair.all(side, side.all(key, key in variables.profileKeys || pair[0][?key] == pair[1][?key]))))
      message: the controller may change only a profile's labels on a namespace, and none on a reserved one
      reason: Forbidden
    - expression: >-
        variables.resource != 'roles' || (request.name.startsWith('kslate-') && (
        object == null || dyn(object).rules == null ||
        dyn(object).rules.all(rule, rule.apiGroups == ['kslate.dev'] && rule.resources == ['sharedcontexts'])))
      message: the controller may write only Roles named kslate-* that concern SharedContexts
      reason: Forbidden
    - expression: >-
        variables.resource != 'rolebindings' ||
        (request.name.startsWith('kslate-') && (object == null ||
          (dyn(object).roleRef.kind == 'Role' && dyn(object).roleRef.name == request.name))) ||
        (request.name == 'slateplane-tenant-namespace' && variables.isManaged && (object == null ||
          (dyn(object).roleRef.name == request.name && dyn(object).?subjects.orValue([]).all(subject,
            'system:serviceaccount:' + subject.?namespace.orValue('') + ':' + subject.name == request.userInfo.username))))
      message: the controller may bind only a class's own Role, and its own role in the namespaces that it manages
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-tenant-hardening
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-tenant-hardening
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-dedicated-nodes
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-dedicated-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-controller-scope
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-controller-scope
  validationActions: [Deny]
