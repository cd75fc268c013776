apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
  - patch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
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
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
                  Restore, the default, recreates it from the manifest all the same. Hold
                  leaves it missing, and the guard Degraded.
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
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - create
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
  - create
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
    lull.dev/sweep-every: 6h0m0s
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus-source
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
  name: lull-podstatus-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-podstatus-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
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
  schedule: 0 */6 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "podstatus",
      "summary": "Marks offloaded pods while their virtual node is down",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "c5bd0437e3b54cc7",
      "watches": [
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "selector": "liqo.io/type=virtual-node",
          "on": [
            "add",
            "update"
          ],
          "fields": [
            "status.conditions[type=Ready].status"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "selector": "liqo.io/shadowPod=true,liqo.io/remote-unavailable notin (true)",
          "fieldSelector": "spec.nodeName!=",
          "on": [
            "add"
          ],
          "keyFields": [
            "spec.nodeName"
          ],
          "quietKeyFields": true
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "selector": "liqo.io/shadowPod=true,liqo.io/remote-unavailable=true",
          "fieldSelector": "spec.nodeName!=",
          "on": [
            "add"
          ],
          "keyFields": [
            "spec.nodeName"
          ],
          "quietKeyFields": true
        }
      ],
      "permissions": [
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "verbs": [
            "get",
            "list",
            "patch"
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: podstatus
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-podstatus-declaration
  namespace: lull-system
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
  - create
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
    lull.dev/sweep-every: 6h0m0s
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-source
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-flowconfig-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-source
  namespace: default
rules:
- apiGroups:
  - flowconfig.intel.com
  resources:
  - flowconfignodeagentdeployments
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
  name: lull-flowconfig-source
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-flowconfig-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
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
  schedule: 0 */6 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "flowconfig",
      "summary": "Runs one flow-configuration pod per node, sized to its admin VFs",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "b699e2282592122f",
      "watches": [
        {
          "group": "flowconfig.intel.com",
          "version": "v1",
          "kind": "FlowConfigNodeAgentDeployment",
          "resource": "flowconfignodeagentdeployments",
          "namespaced": true,
          "custom": true,
          "namespaces": [
            "default"
          ],
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "spec",
            "metadata.deletionTimestamp"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "namespaces": [
            "default"
          ],
          "selector": "lull.dev/function=flowconfig",
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.ownerReferences",
            "metadata.annotations[lull.dev/fingerprint]",
            "status.phase",
            "status.conditions[type=Ready].status",
            "status.conditions[type=PodScheduled].reason"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "status.capacity",
            "status.allocatable",
            "metadata.labels[kubernetes.io/hostname]"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "namespaces": [
            "default"
          ],
          "selector": "lull.dev/function!=flowconfig",
          "on": [
            "delete"
          ],
          "quietOnly": true
        }
      ],
      "permissions": [
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "group": "flowconfig.intel.com",
          "version": "v1",
          "kind": "FlowConfigNodeAgentDeployment",
          "resource": "flowconfignodeagentdeployments",
          "namespaced": true,
          "custom": true,
          "verbs": [
            "get",
            "list"
          ],
          "namespace": "default"
        },
        {
          "group": "flowconfig.intel.com",
          "version": "v1",
          "kind": "FlowConfigNodeAgentDeployment",
          "resource": "flowconfignodeagentdeployments",
          "namespaced": true,
          "custom": true,
          "subresource": "finalizers",
          "verbs": [
            "update"
          ],
          "namespace": "default"
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "verbs": [
            "get",
            "list",
            "create",
            "patch",
            "delete"
          ],
          "namespace": "default"
        },
        {
          "version": "v1",
          "kind": "Event",
          "resource": "events",
          "namespaced": true,
          "verbs": [
            "get",
            "create"
          ],
          "namespace": "default"
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: flowconfig
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-flowconfig-declaration
  namespace: lull-system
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
      'InPlaceUpdateReady', 'PodReadyToStartContainers', 'DisruptionTarget', 'PodResizePending',
      'PodResizeInProgress', 'AllContainersRestarting']) == oldObject.status.?conditions.orValue([]).filter(c,
      c.type in ['Ready', 'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady',
      'InPlaceUpdateReady', 'PodReadyToStartContainers', 'DisruptionTarget', 'PodResizePending',
      'PodResizeInProgress', 'AllContainersRestarting'])))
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
      'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady', 'InPlaceUpdateReady',
      'PodReadyToStartContainers', 'DisruptionTarget', 'PodResizePending', 'PodResizeInProgress',
      'AllContainersRestarting']) == oldObject.status.?conditions.orValue([]).filter(c,
      c.type in ['Ready', 'ContainersReady', 'Initialized', 'PodScheduled', 'KruisePodReady',
      'InPlaceUpdateReady', 'PodReadyToStartContainers', 'DisruptionTarget', 'PodResizePending',
      'PodResizeInProgress', 'AllContainersRestarting'])
    message: 'these conditions may not change: Ready, ContainersReady, Initialized,
      PodScheduled, KruisePodReady, InPlaceUpdateReady, PodReadyToStartContainers,
      DisruptionTarget, PodResizePending, PodResizeInProgress, AllContainersRestarting'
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
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - create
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
  - create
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
    lull.dev/sweep-every: 6h0m0s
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-source
rules:
- apiGroups:
  - apps.kruise.io
  resources:
  - nodepodprobes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - apps.kruise.io
  resources:
  - podprobemarkers
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
  name: lull-nodepodprobe-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-nodepodprobe-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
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
  schedule: 0 */6 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "nodepodprobe",
      "summary": "Turns OpenKruise probe results into pod labels and conditions",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "4778cd5e07a207c4",
      "watches": [
        {
          "group": "apps.kruise.io",
          "version": "v1alpha1",
          "kind": "NodePodProbe",
          "resource": "nodepodprobes",
          "custom": true,
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "spec.podProbes[*].uid",
            "status.podProbeStatuses[*].uid",
            "status.podProbeStatuses[*].probeStates[*].name",
            "status.podProbeStatuses[*].probeStates[*].state",
            "status.podProbeStatuses[*].probeStates[*].message"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "selector": "type!=virtual-kubelet",
          "on": [
            "add",
            "delete"
          ],
          "fields": [
            "metadata.deletionTimestamp"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
          "on": [
            "delete"
          ],
          "fields": [
            "metadata.deletionTimestamp",
            "metadata.labels",
            "metadata.annotations"
          ],
          "keyFields": [
            "spec.nodeName"
          ],
          "patience": "1h0m0s"
        },
        {
          "group": "apps.kruise.io",
          "version": "v1alpha1",
          "kind": "PodProbeMarker",
          "resource": "podprobemarkers",
          "namespaced": true,
          "custom": true,
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "spec.probes",
            "metadata.deletionTimestamp"
          ],
          "quietOnly": true
        }
      ],
      "permissions": [
        {
          "group": "apps.kruise.io",
          "version": "v1alpha1",
          "kind": "NodePodProbe",
          "resource": "nodepodprobes",
          "custom": true,
          "verbs": [
            "get",
            "list",
            "create",
            "patch",
            "delete"
          ]
        },
        {
          "group": "apps.kruise.io",
          "version": "v1alpha1",
          "kind": "PodProbeMarker",
          "resource": "podprobemarkers",
          "namespaced": true,
          "custom": true,
          "verbs": [
            "list"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "subresource": "status",
          "verbs": [
            "patch"
          ]
        },
        {
          "version": "v1",
          "kind": "Event",
          "resource": "events",
          "namespaced": true,
          "verbs": [
            "get",
            "create"
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: nodepodprobe
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-nodepodprobe-declaration
  namespace: lull-system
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
  namespace: default
rules:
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
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard
  namespace: default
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
  namespace: kube-system
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - create
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - create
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
  - create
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
    lull.dev/sweep-every: 6h0m0s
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
            type: dev.knative.apiserver.ref.delete
        - exact:
            type: dev.knative.apiserver.ref.update
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: workloadguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard-source
rules:
- apiGroups:
  - lull.dev
  resources:
  - workloadguards
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-workloadguard-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard-source
  namespace: kube-system
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
  name: lull-workloadguard-source
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-workloadguard-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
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
  schedule: 0 */6 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "workloadguard",
      "summary": "Recreates deleted workloads and reports their rollout",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "2fc60cb78d7c6028",
      "reportsFaults": true,
      "watches": [
        {
          "group": "lull.dev",
          "version": "v1alpha1",
          "kind": "WorkloadGuard",
          "resource": "workloadguards",
          "custom": true,
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.generation"
          ]
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "DaemonSet",
          "resource": "daemonsets",
          "namespaced": true,
          "namespaces": [
            "kube-system"
          ],
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.uid",
            "metadata.generation",
            "metadata.deletionTimestamp",
            "metadata.annotations[release.openshift.io/version]",
            "status.observedGeneration",
            "status.currentNumberScheduled",
            "status.desiredNumberScheduled",
            "status.updatedNumberScheduled",
            "status.numberMisscheduled",
            "status.numberReady",
            "status.numberAvailable",
            "status.numberUnavailable"
          ]
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "Deployment",
          "resource": "deployments",
          "namespaced": true,
          "namespaces": [
            "kube-system"
          ],
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.uid",
            "metadata.generation",
            "metadata.deletionTimestamp",
            "metadata.annotations[release.openshift.io/version]",
            "status.observedGeneration",
            "status.replicas",
            "status.updatedReplicas",
            "status.readyReplicas",
            "status.availableReplicas",
            "status.unavailableReplicas",
            "status.terminatingReplicas"
          ]
        }
      ],
      "permissions": [
        {
          "group": "lull.dev",
          "version": "v1alpha1",
          "kind": "WorkloadGuard",
          "resource": "workloadguards",
          "custom": true,
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "group": "lull.dev",
          "version": "v1alpha1",
          "kind": "WorkloadGuard",
          "resource": "workloadguards",
          "custom": true,
          "subresource": "status",
          "verbs": [
            "patch"
          ]
        },
        {
          "version": "v1",
          "kind": "Event",
          "resource": "events",
          "namespaced": true,
          "verbs": [
            "get",
            "create"
          ],
          "namespace": "default"
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "DaemonSet",
          "resource": "daemonsets",
          "namespaced": true,
          "verbs": [
            "get",
            "list",
            "create"
          ],
          "namespace": "kube-system"
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "Deployment",
          "resource": "deployments",
          "namespaced": true,
          "verbs": [
            "get",
            "list",
            "create"
          ],
          "namespace": "kube-system"
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: workloadguard
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-workloadguard-declaration
  namespace: lull-system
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
  annotations:
    lull.dev/finalizers: cninodes.vpcresources.k8s.aws=networking.k8s.aws/resource-cleanup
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
  - create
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
    lull.dev/sweep-every: 1h0m0s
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
        - name: VPCNODE_MAX_DELETIONS
          value: "1"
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode-source
rules:
- apiGroups:
  - vpcresources.k8s.aws
  resources:
  - cninodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
  name: lull-vpcnode-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-vpcnode-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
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
  schedule: 0 */1 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "vpcnode",
      "summary": "Keeps CNINodes and trunk interfaces on EC2, and collects leaked interfaces",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "1h0m0s",
      "digest": "97061ed2a6a0cd8e",
      "watches": [
        {
          "group": "vpcresources.k8s.aws",
          "version": "v1alpha1",
          "kind": "CNINode",
          "resource": "cninodes",
          "custom": true,
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "spec",
            "metadata.deletionTimestamp",
            "metadata.finalizers",
            "metadata.ownerReferences",
            "metadata.labels[kubernetes.io/os]"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "selector": "eks.amazonaws.com/compute-type notin (auto,fargate,hybrid)",
          "on": [
            "add",
            "delete"
          ],
          "fields": [
            "metadata.deletionTimestamp",
            "spec.providerID",
            "metadata.labels[kubernetes.io/os]",
            "metadata.labels[beta.kubernetes.io/os]",
            "metadata.labels[eks.amazonaws.com/compute-type]",
            "metadata.labels[vpc.amazonaws.com/has-trunk-attached]",
            "metadata.labels[vpc.amazonaws.com/eniConfig]",
            "metadata.annotations[lull.dev/vpc-state]",
            "metadata.annotations[lull.dev/cninode-features]",
            "status.capacity[vpc.amazonaws.com/pod-eni]",
            "status.capacity[vpc.amazonaws.com/PrivateIPv4Address]"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "selector": "vpc.amazonaws.com/has-trunk-attached",
          "on": [
            "add",
            "delete"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "selector": "node.kubernetes.io/instance-type",
          "on": [
            "add"
          ]
        }
      ],
      "permissions": [
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "group": "vpcresources.k8s.aws",
          "version": "v1alpha1",
          "kind": "CNINode",
          "resource": "cninodes",
          "custom": true,
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "version": "v1",
          "kind": "Pod",
          "resource": "pods",
          "namespaced": true,
          "verbs": [
            "list"
          ]
        },
        {
          "group": "crd.k8s.amazonaws.com",
          "version": "v1alpha1",
          "kind": "ENIConfig",
          "resource": "eniconfigs",
          "custom": true,
          "optional": true,
          "verbs": [
            "get"
          ]
        },
        {
          "version": "v1",
          "kind": "ConfigMap",
          "resource": "configmaps",
          "namespaced": true,
          "verbs": [
            "get"
          ],
          "namespace": "kube-system",
          "names": [
            "amazon-vpc-cni"
          ]
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "Deployment",
          "resource": "deployments",
          "namespaced": true,
          "verbs": [
            "get"
          ],
          "namespace": "kube-system",
          "names": [
            "vpc-resource-controller"
          ]
        },
        {
          "version": "v1",
          "kind": "Event",
          "resource": "events",
          "namespaced": true,
          "verbs": [
            "get"
          ],
          "namespace": "default"
        },
        {
          "version": "v1",
          "kind": "Event",
          "resource": "events",
          "namespaced": true,
          "verbs": [
            "create"
          ],
          "namespace": "default"
        },
        {
          "group": "vpcresources.k8s.aws",
          "version": "v1alpha1",
          "kind": "CNINode",
          "resource": "cninodes",
          "custom": true,
          "verbs": [
            "create",
            "patch",
            "delete"
          ]
        },
        {
          "version": "v1",
          "kind": "Node",
          "resource": "nodes",
          "subresource": "status",
          "verbs": [
            "patch"
          ]
        }
      ],
      "finalizers": [
        {
          "group": "vpcresources.k8s.aws",
          "version": "v1alpha1",
          "kind": "CNINode",
          "resource": "cninodes",
          "custom": true,
          "finalizer": "networking.k8s.aws/resource-cleanup"
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: vpcnode
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-vpcnode-declaration
  namespace: lull-system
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
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: lull-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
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
  namespace: lull-system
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
        - name: LULL_SETTINGS_HASH
          value: c41afec753f9192f
        - name: LULL_FUNCTION
          value: declared
        - name: LULL_NAMESPACE
          value: lull-system
        - name: PORT
          value: "8080"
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
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
  - patch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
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
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: sites.example.com
spec:
  group: example.com
  names:
    kind: Site
    listKind: SiteList
    plural: sites
    singular: site
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: 'Site is a web server: a Deployment and a Service of the same
          name.'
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
            description: SiteSpec says what to run.
            properties:
              image:
                description: The server's container image.
                minLength: 1
                type: string
              port:
                default: 8080
                description: The port that it listens on. The Service has port 80.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
              replicas:
                description: How many pods to run. Leave it out to let an autoscaler
                  decide.
                format: int32
                minimum: 0
                type: integer
            required:
            - image
            type: object
          status:
            description: SiteStatus says how it is running.
            properties:
              conditions:
                description: Ready is True while the pods are available and all run
                  the current spec.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must suit a Service
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
rules:
- apiGroups:
  - example.com
  resources:
  - sites
  verbs:
  - get
  - list
- apiGroups:
  - example.com
  resources:
  - sites/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-site
subjects:
- kind: ServiceAccount
  name: lull-site
  namespace: lull-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
  namespace: lull-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - lull-site
  resources:
  - leases
  verbs:
  - get
  - patch
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
  namespace: lull-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lull-site
subjects:
- kind: ServiceAccount
  name: lull-site
  namespace: lull-system
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    lull.dev/mode: apply
    lull.dev/sweep-every: 6h0m0s
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
  namespace: lull-system
spec: {}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
    networking.knative.dev/visibility: cluster-local
  name: site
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
        app.kubernetes.io/name: site
        app.kubernetes.io/part-of: lull
    spec:
      containers:
      - env:
        - name: LULL_CONCURRENCY
          value: "16"
        - name: LULL_FUNCTION
          value: site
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
      serviceAccountName: lull-site
      timeoutSeconds: 60
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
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
      lullfunction: site
  - any:
    - exact:
        type: dev.knative.sources.ping
    - exact:
        lullquiet: "true"
    - all:
      - exact:
          kind: Deployment
      - any:
        - exact:
            type: dev.knative.apiserver.resource.add
        - exact:
            type: dev.knative.apiserver.resource.delete
        - exact:
            type: dev.knative.apiserver.resource.update
    - all:
      - exact:
          kind: Service
      - any:
        - exact:
            type: dev.knative.apiserver.resource.add
        - exact:
            type: dev.knative.apiserver.resource.delete
        - exact:
            type: dev.knative.apiserver.resource.update
    - all:
      - exact:
          kind: Site
      - any:
        - exact:
            type: dev.knative.apiserver.ref.add
        - exact:
            type: dev.knative.apiserver.ref.update
  subscriber:
    ref:
      apiVersion: serving.knative.dev/v1
      kind: Service
      name: site
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site-source
rules:
- apiGroups:
  - example.com
  resources:
  - sites
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lull-site-source
subjects:
- kind: ServiceAccount
  name: lull-source
  namespace: lull-system
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
  name: lull-site
  namespace: lull-system
spec:
  ceOverrides:
    extensions:
      lullfunction: site
  schedule: 0 */6 * * *
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: lull
---
apiVersion: v1
data:
  declaration.json: |
    {
      "version": 1,
      "name": "site",
      "summary": "Runs a web server for each Site",
      "mode": "apply",
      "source": "quiet",
      "sweepEvery": "6h0m0s",
      "digest": "35bb9b6d3663ec55",
      "watches": [
        {
          "group": "example.com",
          "version": "v1",
          "kind": "Site",
          "resource": "sites",
          "namespaced": true,
          "custom": true,
          "on": [
            "add",
            "update"
          ],
          "fields": [
            "metadata.generation"
          ]
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "Deployment",
          "resource": "deployments",
          "namespaced": true,
          "selector": "lull.dev/owner-kind=sites.example.com",
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.resourceVersion"
          ],
          "metadata": true
        },
        {
          "version": "v1",
          "kind": "Service",
          "resource": "services",
          "namespaced": true,
          "selector": "lull.dev/owner-kind=sites.example.com",
          "on": [
            "add",
            "update",
            "delete"
          ],
          "fields": [
            "metadata.resourceVersion"
          ],
          "metadata": true
        }
      ],
      "permissions": [
        {
          "group": "example.com",
          "version": "v1",
          "kind": "Site",
          "resource": "sites",
          "namespaced": true,
          "custom": true,
          "verbs": [
            "get",
            "list"
          ]
        },
        {
          "group": "example.com",
          "version": "v1",
          "kind": "Site",
          "resource": "sites",
          "namespaced": true,
          "custom": true,
          "subresource": "status",
          "verbs": [
            "patch"
          ]
        },
        {
          "group": "apps",
          "version": "v1",
          "kind": "Deployment",
          "resource": "deployments",
          "namespaced": true,
          "verbs": [
            "get",
            "create",
            "patch"
          ]
        },
        {
          "version": "v1",
          "kind": "Service",
          "resource": "services",
          "namespaced": true,
          "verbs": [
            "get",
            "create",
            "patch"
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: site
    app.kubernetes.io/part-of: lull
    lull.dev/declaration: "true"
  name: lull-site-declaration
  namespace: lull-system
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
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: source
    app.kubernetes.io/part-of: lull
  name: lull-source
  namespace: lull-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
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
  namespace: lull-system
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
        - name: LULL_SETTINGS_HASH
          value: c41afec753f9192f
        - name: LULL_FUNCTION
          value: declared
        - name: LULL_NAMESPACE
          value: lull-system
        - name: PORT
          value: "8080"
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
