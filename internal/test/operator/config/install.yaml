apiVersion: v1
kind: Namespace
metadata:
  name: sites-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.web.example.com
spec:
  group: web.example.com
  names: {kind: Site, listKind: SiteList, plural: sites, singular: site}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image]
            properties:
              image: {type: string}
              replicas: {type: integer, format: int32, default: 1}
              content: {type: string}
              crawlers: {type: integer, minimum: 0}
              recheckEvery: {type: string}
          status:
            type: object
            properties:
              phase: {type: string}
              observedGeneration: {type: integer, format: int64}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sites-controller-manager
  namespace: sites-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, delete, deletecollection, get, list, patch, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, get, list, watch]
- apiGroups: [""]
  resources: [services]
  verbs: [create, get, list, patch, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [create, get, list, update, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [web.example.com]
  resources: [sites]
  verbs: [get, list, patch, update, watch]
- apiGroups: [web.example.com]
  resources: [sites/finalizers]
  verbs: [update]
- apiGroups: [web.example.com]
  resources: [sites/status]
  verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sites-manager-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager-role}
subjects:
- {kind: ServiceAccount, name: sites-controller-manager, namespace: sites-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sites-leader-election-role
  namespace: sites-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, delete, get, list, patch, update, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sites-leader-election-rolebinding
  namespace: sites-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sites-leader-election-role}
subjects:
- {kind: ServiceAccount, name: sites-controller-manager, namespace: sites-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sites-controller-manager
  namespace: sites-system
  labels: {app.kubernetes.io/name: sites, control-plane: controller-manager}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sites, control-plane: controller-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sites, control-plane: controller-manager}
    spec:
      serviceAccountName: sites-controller-manager
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: ko.local/sites:latest
        command: [/manager]
        args: [--leader-elect]
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {cpu: 500m, memory: 128Mi}
