apiVersion: v1
kind: ServiceAccount
metadata: {name: manager, namespace: queues}
imagePullSecrets: [{name: vendor}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {to-manager: "true"}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queues, labels: {to-manager: "true"}}
rules:
- {apiGroups: [example.com], resources: [queues, queues/status], verbs: ["*"]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: secrets}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list, watch, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
subjects: [{kind: ServiceAccount, name: manager, namespace: queues}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: secrets, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: secrets}
subjects: [{kind: ServiceAccount, name: manager, namespace: queues}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: someone-else}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: secrets}
subjects: [{kind: ServiceAccount, name: hook, namespace: queues}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: queues}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: queue-operator}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: queue-operator, app.kubernetes.io/part-of: queues}
      annotations: {example.com/scrape: "true"}
    spec:
      serviceAccountName: manager
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: 10
      dnsPolicy: ClusterFirst
      securityContext: {runAsUser: 1000, runAsNonRoot: true}
      containers:
      - name: kube-rbac-proxy
        image: example.com/kube-rbac-proxy:1
        ports: [{containerPort: 8443}]
        readinessProbe: {tcpSocket: {port: 8443}}
      - name: manager
        image: example.com/queues:1
        command: [/queues]
        args: [--home=$(HOME_NAMESPACE), --password=hunter2]
        ports: [{containerPort: 8080}]
        startupProbe: {tcpSocket: {port: 8080}}
        env:
        - {name: LEVEL, value: info}
        - {name: TOKEN, value: hunter3}
        - {name: HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        resources: {requests: {memory: 500Mi}, limits: {memory: 500Mi}}
        volumeMounts: [{name: labels, mountPath: /etc/labels}]
      volumes:
      - {name: labels, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
      - {name: unused, emptyDir: {}}
