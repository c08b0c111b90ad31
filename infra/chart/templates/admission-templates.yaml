{{- if .Values.admission.enabled }}
{{- $controller := printf "system:serviceaccount:%s:slateplane-controller" .Release.Namespace }}
{{- $isAdmin := "authorizer.group('tenantplane.io').resource('tenanttemplates').check('update').allowed()" }}
{{- $onlyAdmin := "takes the right to update TenantTemplates" -}}
# Holds a tenant that has a template to its open fields. The controller lists those in an annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-template-fields
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [tenantclusters] }
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ squote $controller }}
    - name: filled-in
      expression: has(dyn(object).spec.templateRef) && has(dyn(object).spec.isolationProfileRef)
  variables:
    - name: wasFilledIn
      expression: oldObject != null && has(dyn(oldObject).spec.isolationProfileRef)
    - name: open
      expression: object.metadata.?annotations[?'tenantplane.io/template-open'].orValue('')
    - name: values
      expression: |-
        [dyn(oldObject).spec, dyn(object).spec].map(spec, {{ include "slateplane.specFields" . | indent 8 | trim }})
    - name: closed
      expression: >-
        variables.values[0].filter(path, variables.values[0][path] != variables.values[1][path] &&
          !variables.open.split(',').exists(open, (path + '.').startsWith(open + '.')))
  validations:
    # One that comes with the controller's annotation is being restored from a backup of the host.
    - expression: variables.wasFilledIn || object.metadata.?annotations[?'tenantplane.io/template-state'].hasValue()
      message: the template sets isolationProfileRef. Give only templateRef and the fields that it leaves open
      reason: Forbidden
    - expression: "!variables.wasFilledIn || size(variables.closed) == 0"
      messageExpression: >-
        'the template sets ' + variables.closed.join(', ') + '. It leaves open: ' +
        (variables.open == '' ? 'nothing' : variables.open)
      reason: Forbidden
---
# The same for a tenant that has not been filled in. A policy with parameters refuses all that it matches until the
# API server has discovered their kind, so this one keeps to labelled namespaces. Elsewhere the controller says no.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-template-creation
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: { apiVersion: tenantplane.io/v1alpha1, kind: TenantTemplate }
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: tenantplane.io/template, operator: Exists }]
    resourceRules:
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [CREATE], resources: [tenantclusters] }
  matchConditions:
    - name: its-template
      expression: dyn(object).spec.?templateRef.?name.orValue('') == params.metadata.name
    - name: not-filled-in
      expression: "!has(dyn(object).spec.isolationProfileRef)"
  variables:
    - name: open
      expression: dyn(params).spec.open
    - name: values
      expression: |-
        [dyn({}), dyn(object).spec].map(spec, {{ include "slateplane.specFields" . | indent 8 | trim }})
    - name: closed
      expression: >-
        variables.values[0].filter(path, variables.values[0][path] != variables.values[1][path] &&
          !variables.open.exists(open, (path + '.').startsWith(open + '.')))
  validations:
    - expression: size(variables.closed) == 0
      messageExpression: >-
        'the template sets ' + variables.closed.join(', ') + '. It leaves open: ' +
        (size(variables.open) == 0 ? 'nothing' : variables.open.join(','))
      reason: Forbidden
---
# Closes the ways around the template that a namespace's label names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-template-tenants
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: tenantplane.io/template, operator: Exists }]
    resourceRules:
      - apiGroups: [tenantplane.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [tenantclusters, tenantclusters/status]
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ squote $controller }}
  variables:
    - name: isAdmin
      expression: {{ $isAdmin }}
    - name: template
      expression: namespaceObject.metadata.labels['tenantplane.io/template']
    - name: before
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).metadata"
    - name: guardedChanges
      expression: >-
        ['tenantplane.io/template-state', 'tenantplane.io/template-open', 'tenantplane.io/deletion-protection',
          'tenantplane.io/paused'].filter(key,
          variables.before.?annotations[?key] != dyn(object).metadata.?annotations[?key])
  validations:
    - expression: >-
        dyn(object).spec.?templateRef.?name.orValue('') == variables.template ||
        oldObject != null && dyn(object).spec == dyn(oldObject).spec
      messageExpression: "'this namespace admits only tenants whose templateRef.name is ' + variables.template"
      reason: Forbidden
    - expression: request.?subResource.orValue('') == '' || variables.isAdmin
      message: writing a tenant's status in this namespace {{ $onlyAdmin }}
      reason: Forbidden
    - expression: size(variables.guardedChanges) == 0 || variables.isAdmin
      messageExpression: "'changing ' + variables.guardedChanges.join(', ') + ' in this namespace {{ $onlyAdmin }}'"
      reason: Forbidden
    # Without it a deleted tenant would run on, and never expire.
    - expression: >-
        !('tenantplane.io/teardown' in variables.before.?finalizers.orValue([])) ||
        'tenantplane.io/teardown' in dyn(object).metadata.?finalizers.orValue([]) || variables.isAdmin
      message: removing the finalizer tenantplane.io/teardown in this namespace {{ $onlyAdmin }}
      reason: Forbidden
---
# Kubernetes's roles edit and admin would let a team open the boundary, or run a pod that no policy selects.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-template-boundary
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{ key: tenantplane.io/template, operator: Exists }]
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status] }
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourcequotas, limitranges] }
      - { apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [networkpolicies] }
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ squote $controller }}
    # Kubernetes's controllers clean up. They would also make pods for a team's Deployment.
    - name: not-kubernetes
      expression: >-
        request.operation == 'CREATE' || !(request.userInfo.username == 'system:kube-controller-manager' ||
          request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))
    - name: not-a-pod-that-keeps-its-labels
      expression: >-
        request.resource.resource != 'pods' || request.operation == 'CREATE' ||
        dyn(object).metadata.?labels.orValue({}) != dyn(oldObject).metadata.?labels.orValue({})
  validations:
    - expression: {{ $isAdmin }}
      messageExpression: "'writing ' + request.resource.resource + ' in this namespace {{ $onlyAdmin }}. Make them in the tenant'"
      reason: Forbidden
---
# A Role can let its holder edit the Namespace that it is in.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-template-label
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{ key: tenantplane.io/template, operator: Exists }]
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize] }
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != {{ squote $controller }}
  variables:
    - name: marks
      expression: >-
        [dyn(oldObject).metadata, dyn(object).metadata].map(side, [side.?labels.orValue({}), side.?annotations.orValue({})])
  validations:
    - expression: >-
        [0, 1].all(part, variables.marks.all(side, side[part].all(key,
          !key.startsWith('tenantplane.io/') && !key.startsWith('pod-security.kubernetes.io/') ||
          variables.marks[0][part][?key] == variables.marks[1][part][?key]))) ||
        {{ $isAdmin }}
      message: changing the template, the profile or the Pod Security of this namespace {{ $onlyAdmin }}
      reason: Forbidden
---
# Refuses an edit that would expire a tenant at once. CEL has no clock, but the API server has just stamped this edit
# in managedFields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: slateplane-expiry
  labels:
    {{- include "slateplane.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [tenantplane.io], apiVersions: ["*"], operations: [UPDATE], resources: [tenantclusters, tenanttemplates] }
  variables:
    - name: isTemplate
      expression: request.resource.resource == 'tenanttemplates'
    # Each of these lists holds what was there before the edit, and then what is there after it.
    - name: specs
      expression: "[dyn(oldObject).spec, dyn(object).spec].map(spec, variables.isTemplate ? spec.tenant : spec)"
    - name: protection
      expression: >-
        [dyn(oldObject), dyn(object)].map(side, side.metadata.?annotations[?'tenantplane.io/deletion-protection'].orValue(''))
    - name: isShortened
      expression: >-
        has(variables.specs[0].isolationProfileRef) && has(variables.specs[1].expiresAfter) && (
        !has(variables.specs[0].expiresAfter) ||
        duration(variables.specs[1].expiresAfter) < duration(variables.specs[0].expiresAfter))
    - name: created
      expression: >-
        variables.isTemplate ? dyn(oldObject).?status.?oldestCreation.orValue('') :
        variables.protection[1] == 'true' ? '' : string(dyn(oldObject).metadata.creationTimestamp)
    - name: stamps
      expression: dyn(object).metadata.?managedFields.orValue([]).map(entry, has(entry.time), timestamp(entry.time))
  validations:
    - expression: >-
        !variables.isShortened || variables.created == '' || size(variables.stamps) > 0 && variables.stamps.all(stamp,
          stamp + duration('1m') < timestamp(variables.created) + duration(variables.specs[1].expiresAfter))
      messageExpression: >-
        'expiresAfter counts from creation, so it would delete the tenant that was created at ' + variables.created +
        ' at once, or within a minute. Give a longer time, or delete that tenant'
    - expression: >-
        variables.protection != ['true', ''] || has(dyn(oldObject).metadata.deletionTimestamp) ||
        !dyn(oldObject).?status.?conditions.orValue([]).exists(one, one.type == 'Expired' && one.status == 'True')
      message: >-
        the tenant has expired, and only tenantplane.io/deletion-protection keeps it. To keep it, first raise
        expiresAfter. To let it go, set the annotation to "false"
{{- range list "template-fields" "template-creation" "template-tenants" "template-boundary" "template-label" "expiry" }}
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
  {{- if eq . "template-creation" }}
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  {{- end }}
{{- end }}
{{- end }}
