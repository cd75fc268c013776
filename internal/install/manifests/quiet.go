package manifests

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// SettingsHashVariable is read by no program. Eventing compares only the fields
// that a ContainerSource's template sets, so without a variable that changes,
// a removed setting would never reach the Deployment.
const SettingsHashVariable = "LULL_SETTINGS_HASH"

// quietSourceAccount holds only what the source needs for itself. Each function
// adds the rights for its own watches.
func (r renderer) quietSourceAccount() Account {
	return Account{
		Component: QuietSource, Namespace: r.Namespace, Name: record.Name(QuietSource),
		Permissions: declaration.SourcePermissions(r.Namespace),
	}
}

func (r renderer) quietSourceRoles(fn config.Resolved) []Object {
	account := r.quietSourceAccount()
	account.Component, account.Permissions = fn.Name, r.sourcePermissions(fn)
	return account.roles(sourceRole(fn))
}

// sourceProbe sets every field that the API server would default. Eventing would take a default
// for a difference, and write the Deployment again at every reconcile.
func sourceProbe(path string, periodSeconds int32) *corev1.Probe {
	full := probe(path, service.DefaultPort)
	full.PeriodSeconds, full.TimeoutSeconds, full.SuccessThreshold, full.FailureThreshold = periodSeconds, 1, 1, 3
	return full
}

func (r renderer) quietSource() (Folder, error) {
	account, workload := r.quietSourceAccount(), r.QuietSourceWorkload()
	template := r.podTemplate(QuietSource, r.SharedImage, workload, map[string]string{
		service.FunctionVariable:  declaration.Declared,
		service.NamespaceVariable: r.Namespace,
		service.PortVariable:      strconv.Itoa(service.DefaultPort),
	})
	container := &template.Spec.Containers[0]
	container.Args = []string{"source"}
	container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{
		Name: service.PodIPVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}},
	})
	container.LivenessProbe = sourceProbe(receiver.LivenessPath, 10)
	// A pod that has no sink, or has not listed yet, must not replace one that works.
	container.ReadinessProbe = sourceProbe(receiver.ReadinessPath, 2)

	hash, err := digest(template)
	if err != nil {
		return Folder{}, err
	}
	container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: SettingsHashVariable, Value: hash})

	source := []Object{&knative.ContainerSource{
		Header: r.header(knative.ContainerSources.Kind, QuietSource, account.Name),
		Spec:   knative.ContainerSourceSpec{SourceSpec: r.toBroker(""), Template: template},
	}}
	return Folder{Name: QuietSource, Files: []File{
		{"rbac.yaml", decorate(workload, account.Objects()...)},
		{"source.yaml", decorate(workload, append(source, r.eventPolicy(QuietSource, source)...)...)},
	}}, nil
}
