package manifests

import (
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
)

// Feature is a Knative feature flag that is off by default, and must be "enabled".
type Feature struct {
	// Namespace is where Knative keeps the ConfigMap, unless it was installed elsewhere.
	Namespace, ConfigMap, Key string
	// Reason is the key of lull.yaml, or the field of an operator's pod, that asks for it.
	Reason string
}

// Features lists the flags that an install needs. Only its Services need any for
// their pods: the quiet source and CronJobs do not pass through Serving.
func Features(install *config.Install) []Feature {
	r := renderer{install}
	var features []Feature
	add := func(whose string, served *knative.Service) {
		for _, feature := range FeaturesOf(whose, served) {
			if !slices.ContainsFunc(features, func(other Feature) bool { return other.Key == feature.Key }) {
				features = append(features, feature)
			}
		}
	}
	add("", r.deadLetterService())
	for _, fn := range install.Selected {
		whose := ""
		if fn.Hosted != nil {
			whose = fn.Name + "'s "
		}
		add(whose, r.functionService(fn))
	}
	if install.Authentication.Enabled {
		features = append(features, Feature{"knative-eventing", "config-features", "authentication-oidc", "authentication.enabled"})
	}
	return features
}

// FeaturesOf lists the flags that one Service needs. whose starts each Reason.
func FeaturesOf(whose string, served *knative.Service) (features []Feature) {
	for _, flag := range knative.Admit(served.Spec.Template.Spec.PodSpec).Flags {
		features = append(features, Feature{"knative-serving", "config-features", flag.Key, whose + flag.Field})
	}
	return features
}
