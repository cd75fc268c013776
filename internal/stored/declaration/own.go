package declaration

import (
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/shared/function"
)

// KnativeServiceLabel is on the pods and Deployments of every Knative Service.
const KnativeServiceLabel = "serving.knative.dev/service"

// SelectorWithoutOwn is a watch's label selector, narrowed so that it leaves
// out what [ownership.IsOwn] holds for. It is for stock sources, which have no other filter.
func SelectorWithoutOwn(watch function.Watch) string {
	const notOwn = ownership.PartOfLabel + "!=" + ownership.PartOf
	if watch.Selector == "" {
		return notOwn
	}
	return watch.Selector + "," + notOwn
}
