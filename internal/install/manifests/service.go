package manifests

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
)

// requestTimeout is the least that outlasts an invocation. Knative makes it the pod's
// grace period too, and that alone cuts short the sidecar's idle drain of 30 s.
//
// The activator counts a cold start against it. If it gives up, the invocation
// still runs to its end, and the event is delivered again.
const requestTimeout = engine.DefaultTimeout + time.Second

func (r renderer) environment(fn config.Resolved) map[string]string {
	return union(map[string]string{
		service.FunctionVariable:    fn.Name,
		service.ModeVariable:        fn.Mode,
		service.NamespaceVariable:   r.Namespace,
		service.ConcurrencyVariable: strconv.Itoa(fn.Concurrency),
	}, fn.Variables)
}

func (r renderer) functionService(fn config.Resolved) *knative.Service {
	authenticator := r.authenticatorEnvironment(fn.Name, TriggerAccount(record.Name(fn.Name)))
	variables := union(r.environment(fn), authenticator)
	if fn.Hosted == nil {
		return r.service(fn.Name, fn.Options, variables)
	}
	served := r.serviceOf(fn.Name, fn.Options, r.operatorPod(fn, variables), operatorPort)
	served.Namespace, served.Labels[InstallLabel] = fn.Hosted.Namespace, r.Namespace
	return served
}

// service sets no command, so it runs both our image and one that `kn func` built.
func (r renderer) service(name string, options config.Options, variables map[string]string) *knative.Service {
	return r.serviceOf(name, options, r.podTemplate(name, options.Image, r.Effective(options.Workload), variables), service.DefaultPort)
}

func (r renderer) serviceOf(name string, options config.Options, pod corev1.PodTemplateSpec, port int32) *knative.Service {
	// With no period, Knative's sidecar asks every 50 ms, which suits a cold start.
	pod.Spec.Containers[0].ReadinessProbe = probe(receiver.ReadinessPath, port)
	pod.Spec.Containers[0].LivenessProbe = probe(receiver.LivenessPath, port)
	pod.Annotations = union(pod.Annotations, map[string]string{
		knative.MinScale: "0",
		knative.MaxScale: strconv.Itoa(options.MaxScale),
		knative.Window:   strconv.Itoa(int(options.IdleWindow/time.Second)) + "s",
		// Below the number of events at which a copy answers 429.
		knative.Target: "50",
		// The activator stays in the path, so no grace period delays the sleep.
		knative.TargetBurst: "-1",
	})
	header := r.header(knative.Services.Kind, name, name)
	header.Labels[knative.VisibilityLabel] = knative.ClusterLocalOnly
	return &knative.Service{Header: header, Spec: knative.ServiceSpec{Template: knative.RevisionTemplate{
		ObjectMeta: pod.ObjectMeta,
		Spec:       knative.RevisionSpec{PodSpec: pod.Spec, TimeoutSeconds: int64(requestTimeout / time.Second)},
	}}}
}
