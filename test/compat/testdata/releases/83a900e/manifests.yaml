apiVersion: v1
kind: Namespace
metadata:
  name: lull-system
spec: {}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  labels:
    app.kubernetes.io/name: base
    app.kubernetes.io/part-of: lull
  name: lull
  namespace: lull-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: deadletters
    app.kubernetes.io/part-of: lull
  name: lull-deadletters
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: deadletters
    app.kubernetes.io/part-of: lull
  name: lull-deadletters
  namespace: lull-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - lull-deadletters
  resources:
  - configmaps
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: deadletters
    app.kubernetes.io/part-of: lull
  name: lull-deadletters
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-deadletters
subjects:
- kind: ServiceAccount
  name: lull-deadletters
  namespace: lull-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: deadletters
    app.kubernetes.io/part-of: lull
  name: lull-deadletters
  namespace: lull-system
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: deadletters
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: deadletters
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "1"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: deadletters
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: LULL_FUNCTION
          value: deadletters
        - name: LULL_NAMESPACE
          value: lull-system
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-deadletters
      timeoutSeconds: 60
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: base
    app.kubernetes.io/part-of: lull
  name: lull
  namespace: lull-system
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - knative-serving
          - knative-serving-ingress
          - kourier-system
          - istio-system
          - contour-internal
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: lull
  policyTypes:
  - Ingress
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
                description: Available, Progressing and Degraded.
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
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                minimum: 0
                type: integer
              rollouts:
                description: One entry for each workload that has not settled.
                items:
                  description: Rollout is the clock of a workload that has not settled.
                  properties:
                    fingerprint:
                      description: A digest of the workload's UID, generations and
                        pod counts, or "absent".
                      maxLength: 128
                      type: string
                    kind:
                      description: The workload's kind.
                      enum:
                      - DaemonSet
                      - Deployment
                      type: string
                    lastChangeTime:
                      description: When the fingerprint last changed. The hang timeout
                        runs from here.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus-pods
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-podstatus'
      && !((object.?spec == oldObject.?spec && object.?metadata.?annotations == oldObject.?metadata.?annotations
      && object.?metadata.?finalizers == oldObject.?metadata.?finalizers && object.?metadata.?ownerReferences
      == oldObject.?metadata.?ownerReferences) && (oldObject.metadata.?labels['liqo.io/shadowPod'].orValue('')
      == 'true') && ([object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})].all(labels,
      labels.all(key, key == 'liqo.io/remote-unavailable' || object.metadata.?labels[key]
      == oldObject.metadata.?labels[key]))))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
  validations:
  - expression: object.?spec == oldObject.?spec && object.?metadata.?annotations ==
      oldObject.?metadata.?annotations && object.?metadata.?finalizers == oldObject.?metadata.?finalizers
      && object.?metadata.?ownerReferences == oldObject.?metadata.?ownerReferences
    message: 'these may not change: spec, metadata.annotations, metadata.finalizers,
      metadata.ownerReferences'
    reason: Forbidden
  - expression: oldObject.metadata.?labels['liqo.io/shadowPod'].orValue('') == 'true'
    message: only offloaded pods may be changed
    reason: Forbidden
  - expression: '[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})].all(labels,
      labels.all(key, key == ''liqo.io/remote-unavailable'' || object.metadata.?labels[key]
      == oldObject.metadata.?labels[key]))'
    message: only the label liqo.io/remote-unavailable may change
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus-pods
spec:
  policyName: lull-podstatus-pods
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-podstatus
subjects:
- kind: ServiceAccount
  name: lull-podstatus
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-podstatus
  resources:
  - leases
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-podstatus
subjects:
- kind: ServiceAccount
  name: lull-podstatus
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 30m0s
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: podstatus
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: podstatus
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: podstatus
        - name: LULL_MODE
          value: apply
        - name: LULL_NAMESPACE
          value: lull-system
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-podstatus
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
spec:
  broker: lull
  delivery:
    backoffDelay: PT0.2S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: deadletters
    retry: 10
  filters:
  - exact:
      lullfunction: podstatus
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: Node
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Pod
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: podstatus
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: podstatus
  schedule: '*/30 * * * *'
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-pods
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-flowconfig'
      && !((object.?spec == oldObject.?spec && object.?metadata.?finalizers == oldObject.?metadata.?finalizers
      && object.?metadata.?ownerReferences == oldObject.?metadata.?ownerReferences)
      && (oldObject.metadata.name.startsWith('flowconfig-daemon-')))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
  validations:
  - expression: object.?spec == oldObject.?spec && object.?metadata.?finalizers ==
      oldObject.?metadata.?finalizers && object.?metadata.?ownerReferences == oldObject.?metadata.?ownerReferences
    message: 'these may not change: spec, metadata.finalizers, metadata.ownerReferences'
    reason: Forbidden
  - expression: oldObject.metadata.name.startsWith('flowconfig-daemon-')
    message: only flowconfig-daemon-* pods may be changed
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-pods
spec:
  policyName: lull-flowconfig-pods
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-flowconfig
subjects:
- kind: ServiceAccount
  name: lull-flowconfig
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: default
rules:
- apiGroups:
  - flowconfig.intel.com
  resources:
  - flowconfignodeagentdeployments
  verbs:
  - get
  - list
- apiGroups:
  - flowconfig.intel.com
  resources:
  - flowconfignodeagentdeployments/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-flowconfig
subjects:
- kind: ServiceAccount
  name: lull-flowconfig
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-flowconfig
  resources:
  - leases
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-flowconfig
subjects:
- kind: ServiceAccount
  name: lull-flowconfig
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 30m0s
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: flowconfig
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: flowconfig
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: FLOWCONFIG_NAMESPACE
          value: default
        - name: FLOWCONFIG_TEMPLATE
          value: |
            kind: Pod
            metadata: {labels: {app: flowconfig}}
            spec:
              containers:
              - name: uft
                image: uft:1
                volumeMounts: [{name: iceddp, mountPath: /ddp}]
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: flowconfig
        - name: LULL_MODE
          value: apply
        - name: LULL_NAMESPACE
          value: lull-system
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-flowconfig
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
spec:
  broker: lull
  delivery:
    backoffDelay: PT0.2S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: deadletters
    retry: 10
  filters:
  - exact:
      lullfunction: flowconfig
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: FlowConfigNodeAgentDeployment
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Node
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Pod
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: flowconfig
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: flowconfig
  schedule: '*/30 * * * *'
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-pods-status
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-nodepodprobe'
      && !(([object.metadata, oldObject.metadata].all(fields, fields.all(key, key
      in ['labels', 'annotations', 'managedFields'] || object.metadata[?key] == oldObject.metadata[?key])))
      && ([object.status, oldObject.status].all(fields, fields.all(key, key in ['conditions']
      || object.status[?key] == oldObject.status[?key]))) && (object.status.?conditions.orValue([]).filter(c,
      c.type in ['Ready', 'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady',
      'InPlaceUpdateReady']) == oldObject.status.?conditions.orValue([]).filter(c,
      c.type in ['Ready', 'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady',
      'InPlaceUpdateReady'])))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods/status
  validations:
  - expression: '[object.metadata, oldObject.metadata].all(fields, fields.all(key,
      key in [''labels'', ''annotations'', ''managedFields''] || object.metadata[?key]
      == oldObject.metadata[?key]))'
    message: of a pod's metadata, only labels and annotations may change
    reason: Forbidden
  - expression: '[object.status, oldObject.status].all(fields, fields.all(key, key
      in [''conditions''] || object.status[?key] == oldObject.status[?key]))'
    message: of a pod's status, only conditions may change
    reason: Forbidden
  - expression: object.status.?conditions.orValue([]).filter(c, c.type in ['Ready',
      'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady', 'InPlaceUpdateReady'])
      == oldObject.status.?conditions.orValue([]).filter(c, c.type in ['Ready', 'ContainersReady',
      'Initialized', 'PodScheduled', 'KruisePodReady', 'InPlaceUpdateReady'])
    message: 'these conditions may not change: Ready, ContainersReady, Initialized,
      PodScheduled, KruisePodReady, InPlaceUpdateReady'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-pods-status
spec:
  policyName: lull-nodepodprobe-pods-status
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-nodepodprobes
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-nodepodprobe'
      && !((object.?metadata.?finalizers == oldObject.?metadata.?finalizers && object.?metadata.?ownerReferences
      == oldObject.?metadata.?ownerReferences) && (object.?spec.?podProbes.orValue([]).all(entry,
      entry in oldObject.?spec.?podProbes.orValue([]))))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apps.kruise.io
      apiVersions:
      - v1alpha1
      operations:
      - UPDATE
      resources:
      - nodepodprobes
  validations:
  - expression: object.?metadata.?finalizers == oldObject.?metadata.?finalizers &&
      object.?metadata.?ownerReferences == oldObject.?metadata.?ownerReferences
    message: 'these may not change: metadata.finalizers, metadata.ownerReferences'
    reason: Forbidden
  - expression: object.?spec.?podProbes.orValue([]).all(entry, entry in oldObject.?spec.?podProbes.orValue([]))
    message: entries may only be removed
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-nodepodprobes
spec:
  policyName: lull-nodepodprobe-nodepodprobes
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-nodepodprobes-create
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-nodepodprobe'
      && !((size(object.?spec.?podProbes.orValue([])) == 0))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apps.kruise.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      resources:
      - nodepodprobes
  validations:
  - expression: size(object.?spec.?podProbes.orValue([])) == 0
    message: a new NodePodProbe must be empty
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-nodepodprobes-create
spec:
  policyName: lull-nodepodprobe-nodepodprobes-create
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
rules:
- apiGroups:
  - apps.kruise.io
  resources:
  - nodepodprobes
  verbs:
  - get
  - list
  - create
  - patch
  - delete
- apiGroups:
  - apps.kruise.io
  resources:
  - podprobemarkers
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-nodepodprobe
subjects:
- kind: ServiceAccount
  name: lull-nodepodprobe
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-nodepodprobe
  resources:
  - leases
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-nodepodprobe
subjects:
- kind: ServiceAccount
  name: lull-nodepodprobe
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 30m0s
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: nodepodprobe
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: nodepodprobe
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: nodepodprobe
        - name: LULL_MODE
          value: apply
        - name: LULL_NAMESPACE
          value: lull-system
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-nodepodprobe
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
spec:
  broker: lull
  delivery:
    backoffDelay: PT0.2S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: deadletters
    retry: 10
  filters:
  - exact:
      lullfunction: nodepodprobe
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: Node
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
    - all:
      - exact:
          kind: NodePodProbe
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Pod
      - any:
        - exact:
            type: dev.knative.apiserver.resource.delete
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: nodepodprobe
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: nodepodprobe
  schedule: '*/30 * * * *'
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
rules:
- apiGroups:
  - lull.dev
  resources:
  - workloadguards
  verbs:
  - get
  - list
- apiGroups:
  - lull.dev
  resources:
  - workloadguards/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-workloadguard
subjects:
- kind: ServiceAccount
  name: lull-workloadguard
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: kube-system
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - create
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-workloadguard
subjects:
- kind: ServiceAccount
  name: lull-workloadguard
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-workloadguard
  resources:
  - leases
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-workloadguard
subjects:
- kind: ServiceAccount
  name: lull-workloadguard
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 10m0s
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: workloadguard
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: workloadguard
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: workloadguard
        - name: LULL_MODE
          value: apply
        - name: LULL_NAMESPACE
          value: lull-system
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-workloadguard
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
spec:
  broker: lull
  delivery:
    backoffDelay: PT0.2S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: deadletters
    retry: 10
  filters:
  - exact:
      lullfunction: workloadguard
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: DaemonSet
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Deployment
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: WorkloadGuard
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.update
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: workloadguard
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: workloadguard
  schedule: '*/10 * * * *'
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode-nodes-status
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:lull-system:lull-vpcnode'
      && !((object.?spec == oldObject.?spec && object.?metadata.?labels == oldObject.?metadata.?labels
      && object.?metadata.?finalizers == oldObject.?metadata.?finalizers && object.?metadata.?ownerReferences
      == oldObject.?metadata.?ownerReferences && object.?status.?conditions == oldObject.?status.?conditions
      && object.?status.?addresses == oldObject.?status.?addresses && object.?status.?daemonEndpoints
      == oldObject.?status.?daemonEndpoints && object.?status.?nodeInfo == oldObject.?status.?nodeInfo
      && object.?status.?volumesInUse == oldObject.?status.?volumesInUse && object.?status.?volumesAttached
      == oldObject.?status.?volumesAttached) && ([object.?metadata.?annotations.orValue({}),
      oldObject.?metadata.?annotations.orValue({})].all(entries, entries.all(key,
      key in ['lull.dev/vpc-state', 'lull.dev/cninode-features'] || object.?metadata.?annotations[?key]
      == oldObject.?metadata.?annotations[?key]))) && ([object.?status.?capacity.orValue({}),
      oldObject.?status.?capacity.orValue({})].all(entries, entries.all(key, key in
      ['vpc.amazonaws.com/pod-eni', 'vpc.amazonaws.com/PrivateIPv4Address'] || object.?status.?capacity[?key]
      == oldObject.?status.?capacity[?key]))) && ([object.?status.?allocatable.orValue({}),
      oldObject.?status.?allocatable.orValue({})].all(entries, entries.all(key, key
      in ['vpc.amazonaws.com/pod-eni', 'vpc.amazonaws.com/PrivateIPv4Address'] ||
      object.?status.?allocatable[?key] == oldObject.?status.?allocatable[?key]))))
    name: the-function-oversteps
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - nodes/status
  validations:
  - expression: object.?spec == oldObject.?spec && object.?metadata.?labels == oldObject.?metadata.?labels
      && object.?metadata.?finalizers == oldObject.?metadata.?finalizers && object.?metadata.?ownerReferences
      == oldObject.?metadata.?ownerReferences && object.?status.?conditions == oldObject.?status.?conditions
      && object.?status.?addresses == oldObject.?status.?addresses && object.?status.?daemonEndpoints
      == oldObject.?status.?daemonEndpoints && object.?status.?nodeInfo == oldObject.?status.?nodeInfo
      && object.?status.?volumesInUse == oldObject.?status.?volumesInUse && object.?status.?volumesAttached
      == oldObject.?status.?volumesAttached
    message: 'these may not change: spec, metadata.labels, metadata.finalizers, metadata.ownerReferences,
      status.conditions, status.addresses, status.daemonEndpoints, status.nodeInfo,
      status.volumesInUse, status.volumesAttached'
    reason: Forbidden
  - expression: '[object.?metadata.?annotations.orValue({}), oldObject.?metadata.?annotations.orValue({})].all(entries,
      entries.all(key, key in [''lull.dev/vpc-state'', ''lull.dev/cninode-features'']
      || object.?metadata.?annotations[?key] == oldObject.?metadata.?annotations[?key]))'
    message: 'in metadata.annotations, only these may change: lull.dev/vpc-state,
      lull.dev/cninode-features'
    reason: Forbidden
  - expression: '[object.?status.?capacity.orValue({}), oldObject.?status.?capacity.orValue({})].all(entries,
      entries.all(key, key in [''vpc.amazonaws.com/pod-eni'', ''vpc.amazonaws.com/PrivateIPv4Address'']
      || object.?status.?capacity[?key] == oldObject.?status.?capacity[?key]))'
    message: 'in status.capacity, only these may change: vpc.amazonaws.com/pod-eni,
      vpc.amazonaws.com/PrivateIPv4Address'
    reason: Forbidden
  - expression: '[object.?status.?allocatable.orValue({}), oldObject.?status.?allocatable.orValue({})].all(entries,
      entries.all(key, key in [''vpc.amazonaws.com/pod-eni'', ''vpc.amazonaws.com/PrivateIPv4Address'']
      || object.?status.?allocatable[?key] == oldObject.?status.?allocatable[?key]))'
    message: 'in status.allocatable, only these may change: vpc.amazonaws.com/pod-eni,
      vpc.amazonaws.com/PrivateIPv4Address'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode-nodes-status
spec:
  policyName: lull-vpcnode-nodes-status
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - vpcresources.k8s.aws
  resources:
  - cninodes
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - crd.k8s.amazonaws.com
  resources:
  - eniconfigs
  verbs:
  - get
- apiGroups:
  - vpcresources.k8s.aws
  resources:
  - cninodes
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - nodes/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-vpcnode
subjects:
- kind: ServiceAccount
  name: lull-vpcnode
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: default
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-vpcnode
subjects:
- kind: ServiceAccount
  name: lull-vpcnode
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - amazon-vpc-cni
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - apps
  resourceNames:
  - vpc-resource-controller
  resources:
  - deployments
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-vpcnode
subjects:
- kind: ServiceAccount
  name: lull-vpcnode
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-vpcnode
  resources:
  - leases
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-vpcnode
subjects:
- kind: ServiceAccount
  name: lull-vpcnode
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 30m0s
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: vpcnode
  namespace: lull-system
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/target: "50"
        autoscaling.knative.dev/target-burst-capacity: "-1"
        autoscaling.knative.dev/window: 10s
      labels:
        app.kubernetes.io/name: vpcnode
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: AWS_REGION
          value: eu-west-1
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: vpcnode
        - name: LULL_MODE
          value: apply
        - name: LULL_NAMESPACE
          value: lull-system
        - name: VPCNODE_CLUSTER_NAME
          value: prod
        - name: VPCNODE_EC2_ENDPOINT
          value: http://ec2.invalid
        - name: VPCNODE_PROVISION
          value: "true"
        - name: VPCNODE_REAP
          value: "true"
        - name: VPCNODE_VPC_ID
          value: vpc-0a0000000000000a1
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        readinessProbe:
          httpGet:
            path: /health/readiness
            port: 8080
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-vpcnode
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
spec:
  broker: lull
  delivery:
    backoffDelay: PT0.2S
    backoffPolicy: exponential
    deadLetterSink:
      ref:
        apiVersion: serving.knative.dev/v1
        kind: Service
        name: deadletters
    retry: 10
  filters:
  - exact:
      lullfunction: vpcnode
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: CNINode
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
    - all:
      - exact:
          kind: Node
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.delete
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: vpcnode
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: vpcnode
  schedule: '*/30 * * * *'
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps.kruise.io
  resources:
  - nodepodprobes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - lull.dev
  resources:
  - workloadguards
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - vpcresources.k8s.aws
  resources:
  - cninodes
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: default
rules:
- apiGroups:
  - flowconfig.intel.com
  resources:
  - flowconfignodeagentdeployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: kube-system
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: sources.knative.dev/v1
kind: ContainerSource
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: lull-system
spec:
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
  template:
    metadata:
      labels:
        app.kubernetes.io/name: source
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - args:
        - source
        env:
        - name: AWS_REGION
          value: eu-west-1
        - name: FLOWCONFIG_NAMESPACE
          value: default
        - name: FLOWCONFIG_TEMPLATE
          value: |
            kind: Pod
            metadata: {labels: {app: flowconfig}}
            spec:
              containers:
              - name: uft
                image: uft:1
                volumeMounts: [{name: iceddp, mountPath: /ddp}]
        - name: LULL_FUNCTION
          value: podstatus,flowconfig,nodepodprobe,workloadguard,vpcnode
        - name: PORT
          value: "8080"
        - name: VPCNODE_CLUSTER_NAME
          value: prod
        - name: VPCNODE_EC2_ENDPOINT
          value: http://ec2.invalid
        - name: VPCNODE_PROVISION
          value: "true"
        - name: VPCNODE_REAP
          value: "true"
        - name: VPCNODE_VPC_ID
          value: vpc-0a0000000000000a1
        image: ko.local/lull:latest
        livenessProbe:
          httpGet:
            path: /health/liveness
            port: 8080
        name: lull
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
      enableServiceLinks: false
      serviceAccountName: lull-source
