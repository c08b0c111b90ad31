apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sharedcontexts.kslate.dev
spec:
  group: kslate.dev
  scope: Namespaced
  names:
    kind: SharedContext
    listKind: SharedContextList
    plural: sharedcontexts
    singular: sharedcontext
    categories: [slateplane]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
        - { name: Records, type: integer, jsonPath: .status.records }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message' }
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A class of records that agents share: its fields, and who may read, write and claim them. The name is
            unique across the cluster. The records are in Postgres, and outlive this object.
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              description: >-
                The class, with its fields, its roles and its other keys. The controller
                judges it as `slateplane validate` does, and reports every error in the Ready condition.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              description: What the controller made of the class.
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that the Ready condition is about.
                records:
                  type: integer
                  format: int64
                  description: Live records, counted within the last minute.
                conditions:
                  type: array
                  description: >-
                    Ready, with the reason Reconciled, InvalidSpec, UnsafeChange, DuplicateClassName, MirrorFailed or
                    StoreUnavailable.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", "Unknown"] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
