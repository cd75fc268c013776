package manifests

import (
	"slices"

	"lull.dev/lull/internal/install/config"
)

// Feature is a Knative feature flag that is off by default, and must be "enabled".
type Feature struct {
	// Namespace is where Knative keeps the ConfigMap, unless it was installed elsewhere.
	Namespace, ConfigMap, Key string
	// Reason is the key of lull.yaml that asks for it.
	Reason string
}

// Features lists the flags that an install needs. Only its Services need any for
// their pods: the quiet source and CronJobs do not pass through Serving.
func Features(install *config.Install) []Feature {
	services := []config.Workload{install.Effective(install.DeadLetters)}
	for _, fn := range install.Selected {
		services = append(services, install.Effective(fn.Workload))
	}
	var features []Feature
	for _, field := range []struct {
		flag, key string
		isSet     func(config.Workload) bool
	}{
		{"nodeselector", "nodeSelector", func(w config.Workload) bool { return len(w.NodeSelector) > 0 }},
		{"tolerations", "tolerations", func(w config.Workload) bool { return len(w.Tolerations) > 0 }},
		{"affinity", "affinity", func(w config.Workload) bool { return w.Affinity != nil }},
		{"priorityclassname", "priorityClassName", func(w config.Workload) bool { return w.PriorityClassName != "" }},
	} {
		if slices.ContainsFunc(services, field.isSet) {
			features = append(features, Feature{"knative-serving", "config-features", "kubernetes.podspec-" + field.flag, field.key})
		}
	}
	if install.Authentication.Enabled {
		features = append(features, Feature{"knative-eventing", "config-features", "authentication-oidc", "authentication.enabled"})
	}
	return features
}
