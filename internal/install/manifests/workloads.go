package manifests

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/service"
)

// The pod's grace period equals this, and must outlast the sidecar's 30 s drain.
const requestTimeoutSeconds = 60

func (r renderer) environment(fn config.Function) map[string]string {
	variables := map[string]string{
		service.FunctionVariable:    fn.Name,
		service.ModeVariable:        fn.Mode,
		service.NamespaceVariable:   r.Namespace,
		service.ConcurrencyVariable: strconv.Itoa(fn.Concurrency),
	}
	for _, more := range []map[string]string{r.Env, fn.Env, fn.Variables} {
		maps.Copy(variables, more)
	}
	return variables
}

func (r renderer) functionService(fn config.Function) *knative.Service {
	variables := r.environment(fn)
	maps.Copy(variables, r.doorEnvironment(fn.Name, []config.Function{fn}))
	return r.service(fn.Name, fn.Options, variables)
}

func (r renderer) deadLetterService() *knative.Service {
	options := config.DefaultOptions()
	options.MaxScale, options.Resources = 1, smallResources()
	variables := map[string]string{service.FunctionVariable: deadletter.Name, service.NamespaceVariable: r.Namespace}
	maps.Copy(variables, r.Env)
	maps.Copy(variables, r.doorEnvironment(deadletter.Name, r.Watched))
	return r.service(deadletter.Name, options, variables)
}

func smallResources() config.Resources {
	return config.Resources{
		Requests: map[string]resource.Quantity{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("32Mi")},
		Limits:   map[string]resource.Quantity{"memory": resource.MustParse("128Mi")},
	}
}

// service sets no command, so it runs both our image and one that `kn func` built.
func (r renderer) service(name string, options config.Options, variables map[string]string) *knative.Service {
	pod := r.pod(record.Name(name), options.Resources, variables)
	// With no period, Knative's sidecar asks every 50 ms, which suits a cold start.
	pod.Containers[0].ReadinessProbe = probe(receiver.ReadinessPath)
	pod.Containers[0].LivenessProbe = probe(receiver.LivenessPath)
	template := knative.RevisionTemplate{ObjectMeta: objectMeta(name, "", ""), Spec: knative.RevisionSpec{PodSpec: pod, TimeoutSeconds: requestTimeoutSeconds}}
	template.Annotations = map[string]string{
		knative.MinScale: "0",
		knative.MaxScale: strconv.Itoa(options.MaxScale),
		knative.Window:   strconv.Itoa(int(options.IdleWindow/time.Second)) + "s",
		// Below the number of events at which a copy answers 429.
		knative.Target: "50",
		// The activator stays in the path, so no grace period delays the sleep.
		knative.TargetBurst: "-1",
	}
	header := r.header(knative.Services.Kind, name, name)
	header.Labels[knative.VisibilityLabel] = knative.ClusterLocalOnly
	return &knative.Service{Header: header, Spec: knative.ServiceSpec{Template: template}}
}

func probe(path string) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(service.DefaultPort)}}}
}

func (r renderer) pod(account string, resources config.Resources, variables map[string]string, args ...string) corev1.PodSpec {
	container := corev1.Container{
		Name: "lull", Image: r.Image, Args: args,
		Resources: corev1.ResourceRequirements{Requests: resourceList(resources.Requests), Limits: resourceList(resources.Limits)},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		// The kubelet would expand $(NAME), and reads $$ as $.
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(variables[name], "$", "$$")})
	}
	pod := corev1.PodSpec{ServiceAccountName: account, EnableServiceLinks: new(false), Containers: []corev1.Container{container}}
	for _, secret := range r.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	return pod
}

// Environment is what a pod's process sees of the variables that it was given.
func Environment(pod corev1.PodSpec) map[string]string {
	variables := map[string]string{}
	for _, container := range pod.Containers[:min(1, len(pod.Containers))] {
		for _, variable := range container.Env {
			variables[variable.Name] = strings.ReplaceAll(variable.Value, "$$", "$")
		}
	}
	return variables
}

func resourceList(quantities map[string]resource.Quantity) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, quantity := range quantities {
		list[corev1.ResourceName(name)] = quantity
	}
	return list
}

// cronJob sweeps without Knative, which needs the pod network to start anything.
func (r renderer) cronJob(fn config.Function) []Object {
	if fn.CronJob == nil {
		return nil
	}
	variables := r.environment(fn)
	if server, err := url.Parse(fn.CronJob.APIServer); err == nil && server.Host != "" {
		variables["KUBERNETES_SERVICE_HOST"], variables["KUBERNETES_SERVICE_PORT"] = server.Hostname(), cmp.Or(server.Port(), "443")
	}
	pod := r.pod(record.Name(fn.Name), fn.Resources, variables, "sweep", fn.Name)
	pod.RestartPolicy = corev1.RestartPolicyNever
	if fn.CronJob.HostNetwork {
		pod.HostNetwork, pod.DNSPolicy = true, corev1.DNSDefault
		for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable, "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists})
		}
	}
	return []Object{&batchv1.CronJob{
		TypeMeta: typeMeta("batch/v1", "CronJob"), ObjectMeta: objectMeta(fn.Name, r.Namespace, record.Name(fn.Name)+"-sweep"),
		Spec: batchv1.CronJobSpec{
			Schedule: schedule(fn.SweepEvery), ConcurrencyPolicy: batchv1.ForbidConcurrent,
			SuccessfulJobsHistoryLimit: new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{
				BackoffLimit: new(int32(2)),
				// A job stuck on a dead node would otherwise block all later ones.
				ActiveDeadlineSeconds: new(int64(max(3*fn.SweepEvery, 15*time.Minute) / time.Second)),
				Template:              corev1.PodTemplateSpec{ObjectMeta: objectMeta(fn.Name, "", ""), Spec: pod},
			}},
		},
	}}
}
