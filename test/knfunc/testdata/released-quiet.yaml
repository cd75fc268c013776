# What the release at 83a900e renders for podstatus and workloadguard with the quiet source, less the CRD and admission policies.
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
        image: registry.example.com/lull:v1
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
        image: registry.example.com/lull:v1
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
        image: registry.example.com/lull:v1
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
  - lull.dev
  resources:
  - workloadguards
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
        - name: LULL_FUNCTION
          value: podstatus,workloadguard
        - name: PORT
          value: "8080"
        image: registry.example.com/lull:v1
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
