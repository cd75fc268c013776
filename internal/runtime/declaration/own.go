package declaration

import (
	"slices"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// A function's pod starts and ends with each wake, so an event for it would
// wake the function again. Such objects are told by the label part-of=lull,
// which Knative copies from a Service's template to its Deployments and pods.
// Knative's own labels would not do, since other people's Services have them too.

// KnativeServiceLabel is on the pods and Deployments of every Knative Service.
const KnativeServiceLabel = "serving.knative.dev/service"

// changedByWaking are the resources that change whenever a function runs.
var changedByWaking = []string{
	"pods", "deployments.apps", "replicasets.apps", "jobs.batch", "leases.coordination.k8s.io",
	"endpoints", "endpointslices.discovery.k8s.io",
}

// ChangedByWaking reports whether running a function changes objects of a kind.
func ChangedByWaking(kind kube.Kind) bool { return slices.Contains(changedByWaking, kind.String()) }

// IsOwn reports whether an object is one of lull's own, and must cause no event.
func IsOwn(kind kube.Kind, labels map[string]string) bool {
	return labels[record.PartOfLabel] == record.PartOf && ChangedByWaking(kind)
}

// SelectorWithoutOwn is a watch's label selector, narrowed so that it leaves
// out what [IsOwn] holds for. It is for stock sources, which have no other filter.
func SelectorWithoutOwn(watch function.Watch) string {
	const notOwn = record.PartOfLabel + "!=" + record.PartOf
	switch {
	case !ChangedByWaking(watch.Kind):
		return watch.Selector
	case watch.Selector == "":
		return notOwn
	}
	return watch.Selector + "," + notOwn
}
