---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workloadguards.lull.dev
spec:
  group: lull.dev
  names:
    kind: WorkloadGuard
    listKind: WorkloadGuardList
    plural: workloadguards
    singular: workloadguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - description: Why the guard is degraded
      jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.version
      name: Version
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].message
      name: Waiting for
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkloadGuard declares DaemonSets and Deployments that must exist. lull
          creates any that is missing, never changes one that exists, and reports how
          their rollout is going. Whoever may write a guard can run any pod, as any
          service account, in the namespaces that lull is set to guard.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What to guard, and where to report on it.
            properties:
              onDrift:
                description: |-
                  What to do when a workload is deleted that had drifted from its manifest.
                  Restore recreates it from the manifest all the same. Hold leaves it
                  missing, and the guard Degraded. By default it is held, unless only its
                  replicas differed.
                enum:
                - Restore
                - Hold
                type: string
              reportTo:
                description: Other objects that get a copy of the conditions.
                properties:
                  antreaInstall:
                    description: An AntreaInstall. It is skipped while it does not
                      exist.
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: The object's namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  clusterOperator:
                    description: The name of an OpenShift ClusterOperator. It is created
                      if need be.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
              version:
                description: |-
                  Published as the ClusterOperator's "operator" version once every
                  workload has settled, unless one has the annotation
                  release.openshift.io/version with another value.
                maxLength: 128
                type: string
              workloads:
                description: |-
                  The workloads that must exist. An entry that is not valid is skipped,
                  and named in the Degraded condition.
                items:
                  description: Workload is one entry of a guard.
                  properties:
                    allowEmpty:
                      default: false
                      description: Count the workload as healthy when it wants no
                        pods.
                      type: boolean
                    manifest:
                      description: |-
                        A whole apps/v1 DaemonSet or Deployment, with a name and a namespace.
                        Of its metadata only those, the labels and the annotations are used.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - manifest
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: What lull last saw.
            properties:
              conditions:
                description: Available, Progressing, Degraded and Drifted.
                items:
                  description: Condition has the form that OpenShift uses, in which
                    a reason is optional.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: One line for each entry concerned.
                      maxLength: 65536
                      type: string
                    reason:
                      description: The cause, in one word.
                      maxLength: 1024
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drifts:
                description: One entry for each workload that differed from its manifest
                  when it was last seen.
                items:
                  description: Drift outlasts its workload, and decides whether that
                    is recreated.
                  properties:
                    message:
                      description: Its line of the Drifted condition.
                      maxLength: 1024
                      type: string
                    replicasOnly:
                      description: Whether the workload differed in nothing but its
                        replicas.
                      type: boolean
                    revision:
                      description: A digest of the manifest's spec, so that an edit
                        of the manifest ends a hold.
                      maxLength: 128
                      type: string
                    workload:
                      description: The workload, as "Kind namespace/name".
                      maxLength: 1024
                      type: string
                  required:
                  - message
                  - revision
                  - workload
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                minimum: 0
                type: integer
              rollouts:
                description: One entry for each workload that has not settled, unless
                  it waits on purpose.
                items:
                  description: Rollout is the clock of a workload that has not settled.
                  properties:
                    fingerprint:
                      description: |-
                        A digest of the workload's UID, generations and pod counts, with the best
                        counts so far, or "absent".
                      maxLength: 128
                      type: string
                    kind:
                      description: The workload's kind.
                      enum:
                      - DaemonSet
                      - Deployment
                      type: string
                    lastChangeTime:
                      description: When the rollout began or last made progress. The
                        hang timeout runs from here.
                      format: date-time
                      type: string
                    name:
                      description: The workload's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: The workload's namespace.
                      maxLength: 63
                      type: string
                  required:
                  - fingerprint
                  - kind
                  - lastChangeTime
                  - name
                  - namespace
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              yields:
                description: One entry for each workload or target that is skipped
                  because an older guard names it.
                items:
                  description: Yield lets a change to an older guard wake the guard
                    that gave way to it.
                  properties:
                    guard:
                      description: The older guard's name.
                      maxLength: 1024
                      type: string
                    message:
                      description: Its line of the Degraded condition.
                      maxLength: 1024
                      type: string
                  required:
                  - guard
                  - message
                  type: object
                maxItems: 66
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
