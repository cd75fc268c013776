# What the API server gives a field that is left out, by the name of its type in OpenAPI.
admissionregistration.v1.MutatingWebhook:
  {failurePolicy: Fail, matchPolicy: Equivalent, namespaceSelector: {}, objectSelector: {}, timeoutSeconds: 10, reinvocationPolicy: Never}
admissionregistration.v1.RuleWithOperations: {scope: "*"}
admissionregistration.v1.ServiceReference: {port: 443}
admissionregistration.v1.ValidatingWebhook:
  {failurePolicy: Fail, matchPolicy: Equivalent, namespaceSelector: {}, objectSelector: {}, timeoutSeconds: 10}
apps.v1.DaemonSetSpec: {revisionHistoryLimit: 10}
apps.v1.DeploymentSpec: {replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600}
apps.v1.ReplicaSetSpec: {replicas: 1}
apps.v1.RollingUpdateDaemonSet: {maxUnavailable: 1, maxSurge: 0}
apps.v1.RollingUpdateDeployment: {maxUnavailable: 25%, maxSurge: 25%}
apps.v1.RollingUpdateStatefulSetStrategy: {partition: 0}
apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
apps.v1.StatefulSetSpec: {replicas: 1, revisionHistoryLimit: 10, podManagementPolicy: OrderedReady, persistentVolumeClaimRetentionPolicy: {}}
autoscaling.v2.HorizontalPodAutoscalerSpec: {minReplicas: 1}
batch.v1.CronJobSpec: {concurrencyPolicy: Allow, suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1}
core.v1.ConfigMapVolumeSource: {defaultMode: 420}
core.v1.Container: {terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}
core.v1.DownwardAPIVolumeSource: {defaultMode: 420}
core.v1.EndpointPort: {protocol: TCP}
core.v1.EphemeralContainer: {terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}
core.v1.GRPCAction: {service: ""}
core.v1.HTTPGetAction: {path: /, scheme: HTTP}
core.v1.HostPathVolumeSource: {type: ""}
core.v1.NamespaceStatus: {phase: Active}
core.v1.ObjectFieldSelector: {apiVersion: v1}
core.v1.PersistentVolumeClaimSpec: {volumeMode: Filesystem}
core.v1.PersistentVolumeClaimStatus: {phase: Pending}
core.v1.PersistentVolumeSpec: {persistentVolumeReclaimPolicy: Retain, volumeMode: Filesystem}
core.v1.PodSpec:
  {dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler, securityContext: {}, terminationGracePeriodSeconds: 30}
core.v1.Probe: {timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
core.v1.ProjectedVolumeSource: {defaultMode: 420}
core.v1.Secret: {type: Opaque}
core.v1.SecretVolumeSource: {defaultMode: 420}
core.v1.ServiceAccountTokenProjection: {expirationSeconds: 3600}
core.v1.ServiceSpec: {type: ClusterIP, sessionAffinity: None}
discovery.v1.EndpointPort: {name: "", protocol: TCP}
networking.v1.NetworkPolicyPort: {protocol: TCP}
networking.v1.NetworkPolicySpec: {policyTypes: [Ingress]}
storage.v1.StorageClass: {reclaimPolicy: Delete, volumeBindingMode: Immediate}
