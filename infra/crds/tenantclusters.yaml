# Unknown keys of the spec are kept, so that the admission policy slateplane-known-keys sees and refuses them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantclusters.tenantplane.io
spec:
  group: tenantplane.io
  scope: Namespaced
  names:
    kind: TenantCluster
    listKind: TenantClusterList
    plural: tenantclusters
    singular: tenantcluster
    shortNames: [tc]
    categories: [slateplane]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Mode, type: string, jsonPath: .status.mode }
        - { name: Version, type: string, jsonPath: .spec.kubernetesVersion }
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
        - { name: Synced, type: string, jsonPath: '.status.conditions[?(@.type=="Synced")].status' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Expires, type: string, jsonPath: .status.expiresAt }
        - { name: Template, type: string, priority: 1, jsonPath: .spec.templateRef.name }
        - { name: Profile, type: string, priority: 1, jsonPath: .spec.isolationProfileRef.name }
        - { name: Rotation, type: string, priority: 1, jsonPath: .status.rotation.stage }
        - { name: Endpoint, type: string, priority: 1, jsonPath: .status.endpoint }
        - { name: External, type: string, priority: 1, jsonPath: .status.externalEndpoint }
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A team's own Kubernetes API. Its workloads run on the host's nodes, in the namespace of this object,
            which should hold nothing else.
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: the name becomes a label and part of host names, so it is at most 63 lowercase letters, digits and hyphens
            - rule: "!has(self.status) || !has(self.status.mode) || self.status.mode != 'private' || self.spec.mode == 'private'"
              message: a tenant cannot leave mode private
              fieldPath: .spec.mode
            # A mode that is left out reads as shared.
            - rule: >-
                self.spec.mode != 'shared' || oldSelf.spec.mode == 'shared' || !oldSelf.spec.migration.allowModeChange ||
                !has(oldSelf.status) || !has(oldSelf.status.mode) || oldSelf.status.mode != 'dedicated'
              message: >-
                is shared or left out, and migration.allowModeChange was already true. To leave the dedicated nodes,
                set that to false, and then to true in the edit that sets mode
              fieldPath: .spec.mode
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              description: The tenant that is wanted.
              # A tenant without isolationProfileRef has never run, and holds defaults that its template will replace.
              x-kubernetes-validations:
                - rule: "has(self.isolationProfileRef) ? has(self.syncPolicyRef) : has(self.templateRef)"
                  message: isolationProfileRef and syncPolicyRef are required, unless a templateRef gives them
                - rule: has(self.isolationProfileRef) || !has(oldSelf.isolationProfileRef)
                  message: cannot be removed. To change a tenant that has a template, use kubectl apply or patch, and not replace
                  fieldPath: .isolationProfileRef
                - rule: "!has(oldSelf.isolationProfileRef) || self.mode == oldSelf.mode || self.migration.allowModeChange"
                  message: mode cannot change unless migration.allowModeChange is true
                  fieldPath: .mode
                - rule: >-
                    !has(self.isolationProfileRef) || self.controlPlane.distribution != 'k3s' ||
                    !self.kubernetesVersion.startsWith('v1.38')
                  message: must be v1.28 to v1.37 for k3s
                  fieldPath: .kubernetesVersion
                - rule: >-
                    !has(oldSelf.isolationProfileRef) || !self.kubernetesVersion.matches('^v1[.][0-9]+([.].*)?$') ||
                    int(self.kubernetesVersion.split('.')[1]) >= int(oldSelf.kubernetesVersion.split('.')[1])
                  message: cannot be downgraded
                  fieldPath: .kubernetesVersion
                - rule: >-
                    !has(oldSelf.isolationProfileRef) || !self.kubernetesVersion.matches('^v1[.][0-9]+([.].*)?$') ||
                    int(self.kubernetesVersion.split('.')[1]) <= int(oldSelf.kubernetesVersion.split('.')[1]) + 1
                  message: can rise by only one minor version at a time
                  fieldPath: .kubernetesVersion
                - rule: "!has(self.isolationProfileRef) || self.controlPlane.replicas == 1 || self.controlPlane.datastore.type == 'etcd'"
                  message: more than one replica needs datastore.type etcd
                  fieldPath: .controlPlane.replicas
                - rule: "!has(self.isolationProfileRef) || self.controlPlane.distribution == 'k3s' || self.controlPlane.datastore.type == 'etcd'"
                  message: kubernetes needs datastore.type etcd
                  fieldPath: .controlPlane.distribution
                - rule: "!has(oldSelf.isolationProfileRef) || self.controlPlane.distribution == oldSelf.controlPlane.distribution"
                  message: is immutable
                  fieldPath: .controlPlane.distribution
                - rule: "!has(oldSelf.isolationProfileRef) || self.controlPlane.datastore.type == oldSelf.controlPlane.datastore.type"
                  message: is immutable, because the data would not move
                  fieldPath: .controlPlane.datastore.type
                - rule: >-
                    !has(oldSelf.isolationProfileRef) || !isQuantity(self.controlPlane.storage.size) ||
                    !quantity(self.controlPlane.storage.size).isLessThan(quantity(oldSelf.controlPlane.storage.size))
                  message: cannot shrink
                  fieldPath: .controlPlane.storage.size
                - rule: >-
                    !has(oldSelf.isolationProfileRef) || has(self.networking.podCIDR) == has(oldSelf.networking.podCIDR) &&
                    (!has(self.networking.podCIDR) || self.networking.podCIDR == oldSelf.networking.podCIDR)
                  message: is immutable
                  fieldPath: .networking.podCIDR
                - rule: >-
                    !has(oldSelf.isolationProfileRef) || has(self.networking.serviceCIDR) == has(oldSelf.networking.serviceCIDR) &&
                    (!has(self.networking.serviceCIDR) || self.networking.serviceCIDR == oldSelf.networking.serviceCIDR)
                  message: is immutable
                  fieldPath: .networking.serviceCIDR
                - rule: >-
                    self.mode != 'private' || !has(self.sleep) || !(has(self.sleep.afterIdle) || has(self.sleep.wakeOn) ||
                    has(self.sleep.asleep) && self.sleep.asleep)
                  message: a private tenant cannot sleep, since its machines would run on without their control plane
                  fieldPath: .sleep
              properties:
                templateRef:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: The TenantTemplate that fills in this spec. Give only the fields that it leaves open.
                  required: [name]
                  properties:
                    name: { type: string, minLength: 1, maxLength: 63, description: The template's name. }
                expiresAfter:
                  type: string
                  description: The tenant is deleted, with its data, this long after its creation, unless it is protected.
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches('^([0-9]{1,6}([.][0-9]+)?(s|m|h))+$') &&
                        duration(self) >= duration('10s') && duration(self) <= duration('87600h')
                      message: must be a duration from 10s to 87600h, such as 72h
                mode:
                  type: string
                  description: >-
                    Where workloads run: on the host's common nodes (shared), on those of its nodes that are labelled
                    and tainted tenantplane.io/dedicated=<this namespace> (dedicated), or on machines that join this
                    API (private, which needs the distribution kubernetes and cannot be left).
                  enum: [shared, dedicated, private]
                  default: shared
                migration:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Guards against changes that move workloads.
                  default: {}
                  properties:
                    allowModeChange:
                      type: boolean
                      description: Lets mode be changed. The pods then move by eviction.
                      default: false
                kubernetesVersion:
                  type: string
                  description: v1.28 to v1.38 (to v1.37 for k3s). A patch number is allowed and ignored. It can rise by one minor at a time.
                  default: v1.37
                  maxLength: 16
                  x-kubernetes-validations:
                    - rule: self.matches('^v1[.](2[89]|3[0-8])([.][0-9]+)?$')
                      message: must be v1.28 to v1.38, with or without a patch number
                isolationProfileRef:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: The IsolationProfile that bounds this tenant. The tenant waits until it exists.
                  required: [name]
                  properties:
                    name: { type: string, minLength: 1, maxLength: 253, description: The profile's name. }
                syncPolicyRef:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: The SyncPolicy that says what crosses to the host. The tenant waits until it exists.
                  required: [name]
                  properties:
                    name: { type: string, minLength: 1, maxLength: 253, description: The policy's name. }
                controlPlane:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: The API servers and their datastore.
                  default: { distribution: k3s, replicas: 1, datastore: { type: sqlite } }
                  properties:
                    distribution:
                      type: string
                      description: >-
                        What serves the API: k3s, or kubernetes (upstream's kube-apiserver and
                        kube-controller-manager, which need etcd). Immutable.
                      enum: [k3s, kubernetes]
                      default: k3s
                    replicas:
                      type: integer
                      format: int32
                      description: >-
                        How many API servers run. Above 1 needs etcd, whose size is this number at creation,
                        rounded up to odd.
                      minimum: 1
                      maximum: 5
                      default: 1
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: >-
                        The limits of each container of the control plane. A change restarts it. One that is unset
                        stays as it is, and a new tenant starts with 2 cores and 4Gi.
                      properties:
                        cpu:
                          description: Cores, at least 250m.
                          x-kubernetes-int-or-string: true
                          anyOf: [{ type: integer }, { type: string }]
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('250m'))
                              message: must be a quantity of at least 250m
                        memory:
                          type: string
                          description: Bytes, at least 512Mi.
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: isQuantity(self) && !quantity(self).isLessThan(quantity('512Mi'))
                              message: must be a quantity of at least 512Mi
                    audit:
                      type: string
                      description: >-
                        What the API servers log of each request, on their standard output: nothing (None), who did
                        what (Metadata), or that and what was sent, unless it is a Secret (Request). A change restarts them.
                      enum: [None, Metadata, Request]
                      default: Metadata
                    datastore:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where the tenant's objects are kept.
                      default: {}
                      properties:
                        type:
                          type: string
                          description: sqlite (on the server's volume) or etcd (a StatefulSet of this tenant's own). Immutable.
                          enum: [sqlite, etcd, postgres]
                          default: sqlite
                          x-kubernetes-validations:
                            - rule: self != 'postgres'
                              message: postgres is not yet served; use sqlite or etcd
                    storage:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: The volume of each pod that holds the datastore.
                      default: {}
                      properties:
                        className:
                          type: string
                          description: A StorageClass. Empty is the cluster's default. Volumes that exist keep their class.
                          maxLength: 253
                          pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                        size:
                          type: string
                          description: It may grow, where the class allows expansion, and cannot shrink.
                          default: 1Gi
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                              message: must be a positive quantity, such as 5Gi
                    expose:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Access to the API from outside the host cluster.
                      properties:
                        loadBalancer:
                          type: boolean
                          description: Adds a LoadBalancer Service for the API.
                          default: false
                        address:
                          type: string
                          description: >-
                            HOST or HOST:PORT of a way to the API that you run yourself, and that passes TLS through.
                            It becomes the externalEndpoint, and is added to the API's certificate.
                          maxLength: 260
                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?|\[[0-9a-f:]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$
                        annotations:
                          type: object
                          description: Annotations of that Service.
                          maxProperties: 64
                          additionalProperties: { type: string }
                    extraTLSSANs:
                      type: array
                      description: More DNS names or IP addresses for the API's certificate. The load balancer's is added unasked.
                      maxItems: 64
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^(\*\.)?[A-Za-z0-9:]([-A-Za-z0-9.:]*[A-Za-z0-9:])?$
                networking:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Address ranges, and what the tenant's pods may reach.
                  default: {}
                  properties:
                    podCIDR:
                      type: string
                      description: The range that private nodes are given their pods' ranges from; unset, 10.244.0.0/16. On the host, pods get the host's addresses. Immutable.
                      maxLength: 49
                      format: cidr
                    serviceCIDR:
                      type: string
                      description: The range of the tenant's Services. Unset, the host's; it must lie within the host's to be routed. Immutable.
                      maxLength: 49
                      format: cidr
                    egressPolicy:
                      type: string
                      description: >-
                        deny-by-default denies egress under any profile; allow-same-tenant opens traffic among the
                        tenant's own pods; unrestricted opens that and all egress. Unset, the profile alone decides.
                      enum: [deny-by-default, allow-same-tenant, unrestricted]
                resources:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: The quota of the tenant's workloads. What is unset comes from status.defaults.
                  properties:
                    cpu:
                      description: Cores, such as 4 or 500m.
                      x-kubernetes-int-or-string: true
                      anyOf: [{ type: integer }, { type: string }]
                      minimum: 1
                      maxLength: 32
                      pattern: ^([0-9]*[1-9][0-9]*(\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)[mk]?$
                    memory: &bytes
                      description: Bytes, such as 4Gi.
                      x-kubernetes-int-or-string: true
                      anyOf: [{ type: integer }, { type: string }]
                      minimum: 1
                      maxLength: 32
                      pattern: ^([0-9]*[1-9][0-9]*(\.[0-9]+)?|0*\.[0-9]*[1-9][0-9]*)([KMGTPE]i|[kMGTPE])?$
                    storage: *bytes
                    pods:
                      type: integer
                      description: Pods that have not finished.
                      minimum: 1
                    objects:
                      type: integer
                      description: How many there may be of each of Services, claims, ConfigMaps and Secrets.
                      minimum: 100
                sleep:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: When the tenant has no pod on the host. Its data, volumes and addresses stay.
                  properties:
                    asleep:
                      type: boolean
                      description: True keeps it asleep, whatever work there is, until this is false again.
                      default: false
                    afterIdle:
                      type: string
                      description: >-
                        It falls asleep when for this long no person changed anything or held a stream, no Job or
                        one-off pod ran, and no task of wakeOn was ready or held by it. It wakes for its CronJobs.
                        Unset, it never falls asleep by itself.
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self) >= duration('10s')
                          message: must be a duration of at least 10s, such as 30m or 1h30m
                    whileExposed:
                      type: boolean
                      description: Lets afterIdle put it to sleep although it has an Ingress, a route, a node port or a load balancer.
                    wakeOnRequest:
                      type: boolean
                      description: >-
                        A request to its API with a valid credential wakes it, and is answered once it is awake.
                        That does not outrank asleep.
                    wakeOn:
                      type: array
                      description: >-
                        Tasks that wake it when they turn ready, if a role of their class lets it claim them.
                        With any, the tenant also serves external metrics of its tasks.
                      maxItems: 32
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [class, task]
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [class, task]
                        properties:
                          class: { type: string, minLength: 1, maxLength: 253, description: A SharedContext's name. }
                          task: { type: string, minLength: 1, maxLength: 253, description: One of its task fields. }
            status:
              type: object
              description: What the controller last saw.
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that this status describes.
                mode:
                  type: string
                  description: The mode in force. It follows spec.mode once nothing holds the move.
                  enum: [shared, dedicated, private]
                defaults:
                  type: object
                  description: What holds where spec.resources and the profile say nothing. It is fixed when the tenant first serves.
                  properties:
                    cpu: { type: string, description: For resources.cpu. }
                    memory: { type: string, description: For resources.memory. }
                    storage: { type: string, description: For resources.storage. }
                    pods: { type: integer, description: For resources.pods. }
                    objects: { type: integer, description: For resources.objects. }
                    maxDrainDelay: { type: string, description: For the profile's control of this name. }
                phase:
                  type: string
                  description: >-
                    Pending waits for something that the Ready condition names. Provisioning is starting, or rolling
                    out a change. Degraded has served, and now has a fault or lacks a pod. Sleeping has no pod.
                  enum: [Pending, Provisioning, Ready, Degraded, Sleeping]
                sleep:
                  type: object
                  description: Where a tenant with spec.sleep stands.
                  required: [state]
                  properties:
                    state:
                      type: string
                      description: It goes through these in turn, and may turn from FallingAsleep to Waking.
                      enum: [Awake, FallingAsleep, Asleep, Waking]
                    cause:
                      type: string
                      description: Why it last fell asleep or woke.
                      enum: [Requested, Idle, Work, Schedule]
                    since: { type: string, format: date-time, description: When the state began. }
                    wakeAt: { type: string, format: date-time, description: When it will wake for a CronJob. }
                    secondsAsleep:
                      { type: integer, format: int64, description: "How long it has slept, without the present sleep." }
                    wakeRequest:
                      type: string
                      description: The last value of the annotation tenantplane.io/wake that the controller has seen.
                expiresAt: { type: string, format: date-time, description: When expiresAfter deletes it. }
                rotation:
                  type: object
                  description: Where the last rotation of the tenant's keys stands. The condition KeysRotated says what it waits for.
                  required: [request, stage, since]
                  properties:
                    request:
                      type: string
                      description: The value of the annotation tenantplane.io/rotate that began it.
                    stage:
                      type: string
                      description: It goes through these in turn.
                      enum: [Trusting, Switching, Renewing, Overlap, Retiring, Done]
                    since: { type: string, format: date-time, description: When the stage began. }
                    overlapEnds: { type: string, format: date-time, description: Until when the old credentials work. }
                endpoint:
                  type: string
                  description: The API's URL inside the host cluster, from the time it is first Ready.
                externalEndpoint:
                  type: string
                  description: The API's URL at expose.address, or at the load balancer once that has an address.
                conditions:
                  type: array
                  description: >-
                    Ready, Synced, ModeSupported, IsolationEnforced, SyncSupported, AdmissionHardening,
                    ControllerRBACScoped and NetworkEnforced.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string, maxLength: 316, description: What was checked. }
                      status: { type: string, enum: ["True", "False", Unknown], description: Whether it holds. }
                      reason: { type: string, maxLength: 1024, description: "The cause, as one word for programs." }
                      message: { type: string, maxLength: 32768, description: "The cause, for people." }
                      lastTransitionTime:
                        { type: string, format: date-time, description: When the status last changed. }
                      observedGeneration:
                        { type: integer, format: int64, description: The generation that was checked. }
