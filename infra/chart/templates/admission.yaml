{{- if .Values.admission.enabled }}
{{- $controller := printf "system:serviceaccount:%s:slateplane-controller" .Release.Namespace -}}
# Holds every pod in a tenant's namespace to the profile, whoever creates it. The controller sets the labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-tenant-hardening
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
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
    {{- include "slateplane.labels" . | nindent 4 }}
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
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [namespaces] }
      - { apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: ["*"], resources: [roles, rolebindings] }
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [tenantclusters] }
  matchConditions:
    - name: controller
      expression: request.userInfo.username == {{ squote $controller }}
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
         'tenantplane.io/dedicated-tenant', 'tenantplane.io/protected',
         'pod-security.kubernetes.io/enforce', 'pod-security.kubernetes.io/warn', 'pod-security.kubernetes.io/audit']
  validations:
    - expression: >-
        variables.resource != 'tenantclusters' || request.operation == 'DELETE' || (
        (dyn(object).spec == dyn(oldObject).spec ||
         has(dyn(oldObject).spec.templateRef) && dyn(object).spec.?templateRef == dyn(oldObject).spec.?templateRef) &&
        [[dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})]].all(pair,
          pair.all(side, side.all(key, key.startsWith('tenantplane.io/template-') || pair[0][?key] == pair[1][?key]))))
      message: the controller may change only a TenantCluster's status and finalizers, and what its template sets
      reason: Forbidden
    - expression: variables.resource != 'tenantclusters' || request.operation != 'DELETE' || has(dyn(oldObject).spec.expiresAfter)
      message: the controller may delete only a TenantCluster that has expiresAfter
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
        !request.name.startsWith('kube-') && request.name != {{ squote .Release.Namespace }} &&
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
# A patch would drop a misspelt key without a word, and with it whatever the key was to restrict.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-known-keys
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tenantplane.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [tenantclusters, tenanttemplates, isolationprofiles, syncpolicies]
  matchConditions:
    - name: changed
      expression: oldObject == null || dyn(object).spec != dyn(oldObject).spec
  variables:
    {{- $plurals := list "tenantclusters" "tenanttemplates" "isolationprofiles" "syncpolicies" }}
    {{- range $plurals }}
    {{- $version := first (printf "crd-files/%s.yaml" . | $.Files.Get | fromYaml).spec.versions }}
    {{- $spec := dict "schema" $version.schema.openAPIV3Schema.properties.spec "path" "spec" "depth" 0 }}
    - name: {{ . }}
      expression: |-
        [dyn(object).spec].map(v0,
          {{- include "slateplane.unknownKeys" $spec | nindent 10 }})[0]
    {{- end }}
  validations:
    {{- range $plurals }}
    - expression: request.resource.resource != '{{ . }}' || variables.{{ . }} == ''
      messageExpression: "'unknown field' + variables.{{ . }}"
    {{- end }}
---
# Where a key's absence allows more than its value did, the looser value must be written out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-explicit-widening
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [UPDATE], resources: [tenantclusters, tenanttemplates, isolationprofiles] }
  matchConditions:
    # A tenant that waits for its template has nothing to widen.
    - name: in-force
      expression: request.resource.resource != 'tenantclusters' || has(dyn(oldObject).spec.isolationProfileRef)
  variables:
    # Each of these lists holds what was there before the edit, and then what is there after it.
    - name: specs
      expression: "[dyn(oldObject).spec, dyn(object).spec].map(spec, spec.?tenant.orValue(spec))"
    - name: controls
      expression: variables.specs.map(spec, spec.?controls.orValue({}))
    - name: allowances
      expression: variables.controls.map(controls, controls.?allow.orValue({}))
    - name: rules
      expression: variables.allowances.map(allow, allow.?egress.orValue([]) + allow.?ingress.orValue([]))
    - name: peers
      expression: variables.rules.map(rules, rules.map(rule, rule.?to.orValue([]) + rule.?from.orValue([])))
    - name: selectingPeers
      expression: variables.peers.map(side, side.map(peers, peers.filter(peer, !has(peer.ipBlock))))
    - name: selectors
      expression: >-
        variables.selectingPeers.map(side, side.map(peers,
          peers.map(peer, has(peer.podSelector), peer.podSelector) +
          peers.map(peer, has(peer.namespaceSelector), peer.namespaceSelector)))
    # By key, the objects that can have it, in groups.
    - name: holders
      expression: >-
        {'hostnames': dyn(variables.allowances.map(allow, [[allow]])),
         'ports': dyn(variables.rules.map(rules, [rules])),
         'port': dyn(variables.rules.map(rules, rules.map(rule, rule.?ports.orValue([])))),
         'except': dyn(variables.peers.map(side, side.map(peers, peers.map(peer, has(peer.ipBlock), peer.ipBlock)))),
         'podSelector': dyn(variables.selectingPeers), 'namespaceSelector': dyn(variables.selectingPeers),
         'matchLabels': dyn(variables.selectors), 'matchExpressions': dyn(variables.selectors)}
    # Rules have no names, so a key counts as dropped when fewer objects have it and more lack it.
    - name: droppedFromAllow
      expression: >-
        variables.holders.filter(key, [
          [true, false].map(isThere, variables.holders[key].map(groups,
            groups.map(group, group.filter(one, (key in one) == isThere).size()).sum()))
        ].all(counts, counts[0][1] < counts[0][0] && counts[1][1] > counts[1][0]))
    # By level, the controls that can be stricter than its default.
    - name: tightenable
      expression: >-
        {'baseline': ['runtimeClassName', 'apiFairness', 'podSecurity', 'defaultDenyNetworkPolicy',
                      'blockHostPathVolumes', 'blockPrivilegedContainers'],
         'restricted': ['runtimeClassName', 'apiFairness']}[?variables.specs[1].?level.orValue('')].orValue([])
    - name: droppedControls
      expression: >-
        variables.tightenable.filter(key, key in variables.controls[0] && !(key in variables.controls[1]) &&
          !(string(variables.controls[0][key]) in ['', 'false', 'tenant', 'none', 'baseline', 'privileged']))
    - name: droppedCaps
      expression: >-
        variables.specs[0].?resources.orValue({}).filter(key, !(key in variables.specs[1].?resources.orValue({})))
  validations:
    - expression: size(variables.droppedFromAllow) == 0
      messageExpression: >-
        'dropping ' + variables.droppedFromAllow.join(', ') + ' would allow more. Look for a misspelt key. If you mean to drop it, write it out: ' +
        'an empty list or selector, port 1 with endPort 65535, or the hostname *'
    - expression: size(variables.droppedControls) == 0
      messageExpression: >-
        'dropping ' + variables.droppedControls.join(', ') + ' would allow more. Look for a misspelt key. If you mean to drop it, set the looser value'
    - expression: size(variables.droppedCaps) == 0
      messageExpression: >-
        'dropping resources.' + variables.droppedCaps.join(', ') + ' could raise the quota. Write the amount that you want'
    - expression: >-
        variables.specs[0].?networking.?egressPolicy.orValue('') != 'deny-by-default' ||
        variables.specs[1].?networking.?egressPolicy.hasValue()
      message: dropping networking.egressPolicy could open egress. If you mean that, set the looser value
    - expression: >-
        request.resource.resource != 'tenanttemplates' || !has(variables.specs[0].expiresAfter) ||
        has(variables.specs[1].expiresAfter)
      message: dropping expiresAfter would make all its tenants permanent. If you mean that, set it to 87600h
---
# The controller labels the two namespaces of a protected tenant.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-deletion-protection
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [tenantclusters] }
      - { apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [namespaces] }
  variables:
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).metadata.?annotations.orValue({})"
    - name: after
      expression: "object == null ? {} : dyn(object).metadata.?annotations.orValue({})"
  validations:
    - expression: >-
        request.operation != 'DELETE' || request.resource.resource != 'tenantclusters' ||
        variables.before[?'tenantplane.io/deletion-protection'].orValue('') != 'true'
      message: the tenant is protected. To delete it, first remove its annotation tenantplane.io/deletion-protection
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'namespaces' || !dyn(oldObject).metadata.?labels[?'tenantplane.io/protected'].hasValue()
      message: >-
        the namespace holds a protected tenant. To delete it, first remove the tenant's annotation
        tenantplane.io/deletion-protection. The controller then takes the label tenantplane.io/protected off the namespace
      reason: Forbidden
    - expression: >-
        ['tenantplane.io/deletion-protection', 'tenantplane.io/paused'].all(key,
          variables.after[?key].orValue('true') in ['true', 'false'] || variables.after[?key] == variables.before[?key])
      message: the annotations tenantplane.io/deletion-protection and tenantplane.io/paused take only "true" or "false"
{{- range list "tenant-hardening" "dedicated-nodes" "controller-scope" "known-keys" "explicit-widening" "deletion-protection" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-{{ . }}
  labels:
    {{- include "slateplane.labels" $ | nindent 4 }}
spec:
  policyName: slateplane-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
