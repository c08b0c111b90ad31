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
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [tenantclusters] }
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
# A patch would drop a misspelt key without a word, and with it whatever the key was to restrict.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-known-keys
  labels:
    app.kubernetes.io/name: slateplane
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
    - name: tenantclusters
      expression: |-
        [dyn(object).spec].map(v0,
          v0.filter(key, !(key in ["controlPlane","expiresAfter","isolationProfileRef","kubernetesVersion","migration","mode","networking","resources","sleep","syncPolicyRef","templateRef"])).map(key, ' spec.' + key).join('') +
          ('controlPlane' in v0 ? dyn([v0['controlPlane']]) : []).map(v1,
            v1.filter(key, !(key in ["audit","datastore","distribution","expose","extraTLSSANs","replicas","resources","storage"])).map(key, ' spec.controlPlane.' + key).join('') +
            ('datastore' in v1 ? dyn([v1['datastore']]) : []).map(v2,
              v2.filter(key, !(key in ["type"])).map(key, ' spec.controlPlane.datastore.' + key).join('')).join('') +
            ('expose' in v1 ? dyn([v1['expose']]) : []).map(v2,
              v2.filter(key, !(key in ["address","annotations","loadBalancer"])).map(key, ' spec.controlPlane.expose.' + key).join('')).join('') +
            ('resources' in v1 ? dyn([v1['resources']]) : []).map(v2,
              v2.filter(key, !(key in ["cpu","memory"])).map(key, ' spec.controlPlane.resources.' + key).join('')).join('') +
            ('storage' in v1 ? dyn([v1['storage']]) : []).map(v2,
              v2.filter(key, !(key in ["className","size"])).map(key, ' spec.controlPlane.storage.' + key).join('')).join('')).join('') +
          ('isolationProfileRef' in v0 ? dyn([v0['isolationProfileRef']]) : []).map(v1,
            v1.filter(key, !(key in ["name"])).map(key, ' spec.isolationProfileRef.' + key).join('')).join('') +
          ('migration' in v0 ? dyn([v0['migration']]) : []).map(v1,
            v1.filter(key, !(key in ["allowModeChange"])).map(key, ' spec.migration.' + key).join('')).join('') +
          ('networking' in v0 ? dyn([v0['networking']]) : []).map(v1,
            v1.filter(key, !(key in ["egressPolicy","podCIDR","serviceCIDR"])).map(key, ' spec.networking.' + key).join('')).join('') +
          ('resources' in v0 ? dyn([v0['resources']]) : []).map(v1,
            v1.filter(key, !(key in ["cpu","memory","objects","pods","storage"])).map(key, ' spec.resources.' + key).join('')).join('') +
          ('sleep' in v0 ? dyn([v0['sleep']]) : []).map(v1,
            v1.filter(key, !(key in ["afterIdle","asleep","wakeOn","wakeOnRequest","whileExposed"])).map(key, ' spec.sleep.' + key).join('') +
            ('wakeOn' in v1 ? v1['wakeOn'] : []).map(v2,
              v2.filter(key, !(key in ["class","task"])).map(key, ' spec.sleep.wakeOn.' + key).join('')).join('')).join('') +
          ('syncPolicyRef' in v0 ? dyn([v0['syncPolicyRef']]) : []).map(v1,
            v1.filter(key, !(key in ["name"])).map(key, ' spec.syncPolicyRef.' + key).join('')).join('') +
          ('templateRef' in v0 ? dyn([v0['templateRef']]) : []).map(v1,
            v1.filter(key, !(key in ["name"])).map(key, ' spec.templateRef.' + key).join('')).join(''))[0]
    - name: tenanttemplates
      expression: |-
        [dyn(object).spec].map(v0,
          v0.filter(key, !(key in ["manifests","open","tenant"])).map(key, ' spec.' + key).join('') +
          ('tenant' in v0 ? dyn([v0['tenant']]) : []).map(v1,
            v1.filter(key, !(key in ["controlPlane","expiresAfter","isolationProfileRef","kubernetesVersion","migration","mode","networking","resources","sleep","syncPolicyRef"])).map(key, ' spec.tenant.' + key).join('') +
            ('controlPlane' in v1 ? dyn([v1['controlPlane']]) : []).map(v2,
              v2.filter(key, !(key in ["audit","datastore","distribution","expose","extraTLSSANs","replicas","resources","storage"])).map(key, ' spec.tenant.controlPlane.' + key).join('') +
              ('datastore' in v2 ? dyn([v2['datastore']]) : []).map(v3,
                v3.filter(key, !(key in ["type"])).map(key, ' spec.tenant.controlPlane.datastore.' + key).join('')).join('') +
              ('expose' in v2 ? dyn([v2['expose']]) : []).map(v3,
                v3.filter(key, !(key in ["address","annotations","loadBalancer"])).map(key, ' spec.tenant.controlPlane.expose.' + key).join('')).join('') +
              ('resources' in v2 ? dyn([v2['resources']]) : []).map(v3,
                v3.filter(key, !(key in ["cpu","memory"])).map(key, ' spec.tenant.controlPlane.resources.' + key).join('')).join('') +
              ('storage' in v2 ? dyn([v2['storage']]) : []).map(v3,
                v3.filter(key, !(key in ["className","size"])).map(key, ' spec.tenant.controlPlane.storage.' + key).join('')).join('')).join('') +
            ('isolationProfileRef' in v1 ? dyn([v1['isolationProfileRef']]) : []).map(v2,
              v2.filter(key, !(key in ["name"])).map(key, ' spec.tenant.isolationProfileRef.' + key).join('')).join('') +
            ('migration' in v1 ? dyn([v1['migration']]) : []).map(v2,
              v2.filter(key, !(key in ["allowModeChange"])).map(key, ' spec.tenant.migration.' + key).join('')).join('') +
            ('networking' in v1 ? dyn([v1['networking']]) : []).map(v2,
              v2.filter(key, !(key in ["egressPolicy","podCIDR","serviceCIDR"])).map(key, ' spec.tenant.networking.' + key).join('')).join('') +
            ('resources' in v1 ? dyn([v1['resources']]) : []).map(v2,
              v2.filter(key, !(key in ["cpu","memory","objects","pods","storage"])).map(key, ' spec.tenant.resources.' + key).join('')).join('') +
            ('sleep' in v1 ? dyn([v1['sleep']]) : []).map(v2,
              v2.filter(key, !(key in ["afterIdle","asleep","wakeOn","wakeOnRequest","whileExposed"])).map(key, ' spec.tenant.sleep.' + key).join('') +
              ('wakeOn' in v2 ? v2['wakeOn'] : []).map(v3,
                v3.filter(key, !(key in ["class","task"])).map(key, ' spec.tenant.sleep.wakeOn.' + key).join('')).join('')).join('') +
            ('syncPolicyRef' in v1 ? dyn([v1['syncPolicyRef']]) : []).map(v2,
              v2.filter(key, !(key in ["name"])).map(key, ' spec.tenant.syncPolicyRef.' + key).join('')).join('')).join(''))[0]
    - name: isolationprofiles
      expression: |-
        [dyn(object).spec].map(v0,
          v0.filter(key, !(key in ["controls","level"])).map(key, ' spec.' + key).join('') +
          ('controls' in v0 ? dyn([v0['controls']]) : []).map(v1,
            v1.filter(key, !(key in ["acceptUnenforcedNetwork","allow","apiFairness","blockCloudMetadata","blockHostPathVolumes","blockPrivilegedContainers","defaultDenyNetworkPolicy","maxDrainDelay","podSecurity","requireResourceRequests","runtimeClassName"])).map(key, ' spec.controls.' + key).join('') +
            ('allow' in v1 ? dyn([v1['allow']]) : []).map(v2,
              v2.filter(key, !(key in ["annotations","egress","gateways","hostnames","hosts","ingress","nodeLabels","runtimeClasses","serviceTypes","tolerations"])).map(key, ' spec.controls.allow.' + key).join('') +
              ('egress' in v2 ? v2['egress'] : []).map(v3,
                v3.filter(key, !(key in ["anywhere","ports","to"])).map(key, ' spec.controls.allow.egress.' + key).join('') +
                ('ports' in v3 ? v3['ports'] : []).map(v4,
                  v4.filter(key, !(key in ["endPort","port","protocol"])).map(key, ' spec.controls.allow.egress.ports.' + key).join('')).join('') +
                ('to' in v3 ? v3['to'] : []).map(v4,
                  v4.filter(key, !(key in ["ipBlock","namespaceSelector","podSelector"])).map(key, ' spec.controls.allow.egress.to.' + key).join('') +
                  ('ipBlock' in v4 ? dyn([v4['ipBlock']]) : []).map(v5,
                    v5.filter(key, !(key in ["cidr","except"])).map(key, ' spec.controls.allow.egress.to.ipBlock.' + key).join('')).join('') +
                  ('namespaceSelector' in v4 ? dyn([v4['namespaceSelector']]) : []).map(v5,
                    v5.filter(key, !(key in ["matchExpressions","matchLabels"])).map(key, ' spec.controls.allow.egress.to.namespaceSelector.' + key).join('') +
                    ('matchExpressions' in v5 ? v5['matchExpressions'] : []).map(v6,
                      v6.filter(key, !(key in ["key","operator","values"])).map(key, ' spec.controls.allow.egress.to.namespaceSelector.matchExpressions.' + key).join('')).join('')).join('') +
                  ('podSelector' in v4 ? dyn([v4['podSelector']]) : []).map(v5,
                    v5.filter(key, !(key in ["matchExpressions","matchLabels"])).map(key, ' spec.controls.allow.egress.to.podSelector.' + key).join('') +
                    ('matchExpressions' in v5 ? v5['matchExpressions'] : []).map(v6,
                      v6.filter(key, !(key in ["key","operator","values"])).map(key, ' spec.controls.allow.egress.to.podSelector.matchExpressions.' + key).join('')).join('')).join('')).join('')).join('') +
              ('ingress' in v2 ? v2['ingress'] : []).map(v3,
                v3.filter(key, !(key in ["anywhere","from","ports"])).map(key, ' spec.controls.allow.ingress.' + key).join('') +
                ('from' in v3 ? v3['from'] : []).map(v4,
                  v4.filter(key, !(key in ["ipBlock","namespaceSelector","podSelector"])).map(key, ' spec.controls.allow.ingress.from.' + key).join('') +
                  ('ipBlock' in v4 ? dyn([v4['ipBlock']]) : []).map(v5,
                    v5.filter(key, !(key in ["cidr","except"])).map(key, ' spec.controls.allow.ingress.from.ipBlock.' + key).join('')).join('') +
                  ('namespaceSelector' in v4 ? dyn([v4['namespaceSelector']]) : []).map(v5,
                    v5.filter(key, !(key in ["matchExpressions","matchLabels"])).map(key, ' spec.controls.allow.ingress.from.namespaceSelector.' + key).join('') +
                    ('matchExpressions' in v5 ? v5['matchExpressions'] : []).map(v6,
                      v6.filter(key, !(key in ["key","operator","values"])).map(key, ' spec.controls.allow.ingress.from.namespaceSelector.matchExpressions.' + key).join('')).join('')).join('') +
                  ('podSelector' in v4 ? dyn([v4['podSelector']]) : []).map(v5,
                    v5.filter(key, !(key in ["matchExpressions","matchLabels"])).map(key, ' spec.controls.allow.ingress.from.podSelector.' + key).join('') +
                    ('matchExpressions' in v5 ? v5['matchExpressions'] : []).map(v6,
                      v6.filter(key, !(key in ["key","operator","values"])).map(key, ' spec.controls.allow.ingress.from.podSelector.matchExpressions.' + key).join('')).join('')).join('')).join('') +
                ('ports' in v3 ? v3['ports'] : []).map(v4,
                  v4.filter(key, !(key in ["endPort","port","protocol"])).map(key, ' spec.controls.allow.ingress.ports.' + key).join('')).join('')).join('')).join('')).join(''))[0]
    - name: syncpolicies
      expression: |-
        [dyn(object).spec].map(v0,
          v0.filter(key, !(key in ["conflictPolicy","driftDetection","explain","removeMirrors","resources"])).map(key, ' spec.' + key).join('') +
          ('driftDetection' in v0 ? dyn([v0['driftDetection']]) : []).map(v1,
            v1.filter(key, !(key in ["enabled","interval"])).map(key, ' spec.driftDetection.' + key).join('')).join('') +
          ('explain' in v0 ? dyn([v0['explain']]) : []).map(v1,
            v1.filter(key, !(key in ["recordDecisions","retain"])).map(key, ' spec.explain.' + key).join('')).join('') +
          ('removeMirrors' in v0 ? v0['removeMirrors'] : []).map(v1,
            v1.filter(key, !(key in ["apiVersion","kind"])).map(key, ' spec.removeMirrors.' + key).join('')).join('') +
          ('resources' in v0 ? v0['resources'] : []).map(v1,
            v1.filter(key, !(key in ["apiVersion","direction","kind"])).map(key, ' spec.resources.' + key).join('')).join(''))[0]
  validations:
    - expression: request.resource.resource != 'tenantclusters' || variables.tenantclusters == ''
      messageExpression: "'unknown field' + variables.tenantclusters"
    - expression: request.resource.resource != 'tenanttemplates' || variables.tenanttemplates == ''
      messageExpression: "'unknown field' + variables.tenanttemplates"
    - expression: request.resource.resource != 'isolationprofiles' || variables.isolationprofiles == ''
      messageExpression: "'unknown field' + variables.isolationprofiles"
    - expression: request.resource.resource != 'syncpolicies' || variables.syncpolicies == ''
      messageExpression: "'unknown field' + variables.syncpolicies"
---
# Where a key's absence allows more than its value did, the looser value must be written out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-explicit-widening
  labels:
    app.kubernetes.io/name: slateplane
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
    app.kubernetes.io/name: slateplane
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-known-keys
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-known-keys
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-explicit-widening
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-explicit-widening
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: slateplane-deletion-protection
  labels:
    app.kubernetes.io/name: slateplane
spec:
  policyName: slateplane-deletion-protection
  validationActions: [Deny]
