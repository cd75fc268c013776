package manifests

import (
	"cmp"
	"net/url"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/record"
)

// networklessTaints are on the nodes where a pod that repairs the network must run.
var networklessTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable,
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master",
}

// cronJob sweeps without Knative, which needs the pod network to start anything.
func (r renderer) cronJob(fn config.Resolved) []Object {
	if fn.CronJob == nil {
		return nil
	}
	variables := r.environment(fn)
	if server, err := url.Parse(fn.CronJob.APIServer); err == nil && server.Host != "" {
		variables["KUBERNETES_SERVICE_HOST"] = server.Hostname()
		variables["KUBERNETES_SERVICE_PORT"] = cmp.Or(server.Port(), "443")
	}
	workload := r.Effective(fn.Workload, fn.CronJob.Workload)
	pod := r.podTemplate(fn.Name, fn.Image, workload, variables)
	pod.Spec.Containers[0].Args = []string{"sweep", fn.Name}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	if fn.CronJob.HostNetwork {
		pod.Spec.HostNetwork, pod.Spec.DNSPolicy = true, corev1.DNSDefault
		for _, taint := range networklessTaints {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists})
		}
	}
	period := cmp.Or(fn.StockSweepEvery, fn.SweepEvery)
	return decorate(workload, &batchv1.CronJob{
		TypeMeta: typeMeta("batch/v1", "CronJob"), ObjectMeta: objectMeta(fn.Name, r.Namespace, record.Name(fn.Name)+"-sweep"),
		Spec: batchv1.CronJobSpec{
			Schedule: schedule(period), ConcurrencyPolicy: batchv1.ForbidConcurrent,
			SuccessfulJobsHistoryLimit: new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: batchv1.JobSpec{
				BackoffLimit: new(int32(2)),
				// A job stuck on a dead node would otherwise block all later ones.
				ActiveDeadlineSeconds: new(int64(max(3*period, 15*time.Minute) / time.Second)),
				Template:              pod,
			}},
		},
	})
}
