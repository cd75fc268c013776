package config

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/host/release"
)

// operatorWarnings must be called before fn gets a placeholder image, or it could not warn of that.
func (f File) operatorWarnings(fn Resolved) []string {
	var warnings []string
	warnIf := func(holds bool, format string, args ...any) {
		if holds {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warnIf(fn.Image == "", "it has no image, so the manifests name the placeholder %s: set functions.%s.image", placeholderImage(fn.Name), fn.Name)
	warnIf(fn.MaxScale != 1 && fn.MaxScale != DefaultOptions().MaxScale, "maxScale is not used, since one copy of an operator is active")
	if fn.Release == nil {
		return warnings
	}
	namespace := fn.Hosted.Namespace
	warnIf(len(fn.Operator.Command) > 0 && !slices.Equal(fn.Operator.Command, fn.Command()), "operator.command is not used, since its Deployment has a command")
	warnIf(len(f.ImagePullSecrets) > 0 && namespace != f.Namespace, "its pod pulls lull's image too, so copy the imagePullSecrets to the namespace %s", namespace)
	warnIf(f.NetworkPolicy && namespace == f.Namespace, "it runs in lull's namespace, whose NetworkPolicy admits only Knative to its pod")
	services, _ := release.Beside[corev1.Service](fn.Release, "", "Service") // Rendering refuses those that are malformed.
	for _, service := range services {
		isLost := release.Selects(service, fn.Release.Deployment.Spec.Template.Labels) && !release.Selects(service, fn.PodLabels())
		warnIf(isLost && !fn.Hosted.HasWebhook(service.Name), "the Service %.80q selects the Deployment's pod and not lull's, whose labels are %s", service.Name, fn.PodLabels())
	}
	return warnings
}
