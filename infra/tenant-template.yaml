# The CRD of TenantTemplate, less what template-crd.ts copies into it from that of TenantCluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenanttemplates.tenantplane.io
spec:
  group: tenantplane.io
  scope: Cluster
  names:
    kind: TenantTemplate
    listKind: TenantTemplateList
    plural: tenanttemplates
    singular: tenanttemplate
    categories: [slateplane]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Profile, type: string, jsonPath: .spec.tenant.isolationProfileRef.name }
        - { name: Expires-After, type: string, jsonPath: .spec.tenant.expiresAfter }
        - { name: Tenants, type: integer, jsonPath: .status.tenants }
        - { name: Updated, type: integer, jsonPath: .status.updated }
        - { name: Rollout, type: string, jsonPath: '.status.conditions[?(@.type=="RolledOut")].reason' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Open, type: string, priority: 1, jsonPath: .spec.open }
      schema:
        openAPIV3Schema:
          type: object
          description: The spec of the TenantClusters that name it, and what they may set for themselves.
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: the name becomes a namespace's label, so it has at most 63 characters
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              description: An edit reaches the tenants a few at a time.
              required: [tenant]
              x-kubernetes-validations:
                - rule: self.tenant.mode != 'shared' || oldSelf.tenant.mode == 'shared' || !oldSelf.tenant.migration.allowModeChange
                  message: >-
                    is shared or left out, and migration.allowModeChange was already true. To move to shared,
                    set that to false, and then to true in the edit that sets mode
                  fieldPath: .tenant.mode
              properties:
                tenant:
                  description: A TenantCluster's spec. What cannot change in a tenant counts only for new ones.
                  required: [isolationProfileRef, syncPolicyRef]
                open:
                  type: array
                  description: What a tenant may set for itself, such as sleep or resources.cpu. The profile is never open.
                  default: []
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items: { type: string }
                manifests:
                  type: array
                  description: Objects to apply in each new tenant, once, before it turns Ready.
                  maxItems: 200
                  items:
                    type: object
                    x-kubernetes-embedded-resource: true
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                      - rule: has(self.metadata) && has(self.metadata.name)
                        message: needs metadata.name
            status:
              type: object
              description: How far the last edit has come.
              properties:
                tenants: { type: integer, description: How many tenants name it. }
                updated: { type: integer, description: How many of them have its present spec. }
                oldestCreation:
                  type: string
                  format: date-time
                  description: Of the tenants that its expiresAfter can delete. An edit that would expire that one at once is refused.
                haltedBy:
                  type: object
                  description: The tenant that turned unwell with the last edit, which halts the rollout even after it has gone.
                  properties:
                    revision: { type: string, description: A digest of that edit. }
                    tenant: { type: string, description: Its namespace and name. }
                    uid: { type: string, description: Its uid. }
                conditions:
                  description: RolledOut.
