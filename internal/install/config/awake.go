package config

import (
	"slices"
	"strings"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// KeepsAwake names the events with which stock sources would keep a function
// awake on a cluster of ordinary size, or gives "". It judges by the watches alone.
func KeepsAwake(spec function.Spec) string {
	var causes []string
	for _, watch := range spec.Watches {
		cause := noiseOf(watch)
		if cause != "" && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return strings.Join(causes, " and ")
}

func noiseOf(watch function.Watch) string {
	if watch.QuietOnly || len(watch.On) == 0 {
		return ""
	}
	onUpdate := slices.Contains(watch.On, function.Update)
	everywhere := len(watch.Namespaces) == 0
	// A stock source has no Fields, and so also sends the rest of such a status.
	picksFromStatus := slices.ContainsFunc(watch.Fields, func(path string) bool { return strings.HasPrefix(path, "status.") })
	switch {
	case onUpdate && (watch.Kind == kube.Nodes.Kind || watch.Kind == kube.Leases.Kind):
		return "each heartbeat of a " + watch.Kind.Name
	case watch.Kind == kube.Pods.Kind && everywhere && watch.Selector == "":
		return "any pod of the cluster"
	case onUpdate && everywhere && picksFromStatus:
		return "each status update of a " + watch.Kind.Name
	}
	return ""
}
