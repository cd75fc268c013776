// Package workloadguard recreates the DaemonSets and Deployments that a
// WorkloadGuard declares, and reports how their rollout is going.
//
// Its key is a guard's name. The rules that the comments cite are in
// docs/functions/workloadguard.md.
package workloadguard

import (
	"slices"
	"time"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Function is the declaration.
var Function = function.Declare("workloadguard", "Recreates deleted workloads and reports their rollout", func(s settings) function.Spec {
	s.Namespaces = slices.Compact(slices.Sorted(slices.Values(s.Namespaces)))
	spec := function.Spec{
		Watches: []function.Watch{
			{
				Kind: api.Resource.Kind,
				On:   []function.Action{function.Add, function.Update},
				// The status is here so that a pass follows each write of it,
				// and corrects one that a slow invocation made from old counts.
				Fields: []string{"metadata.generation", "status"},
			},
			s.workloadWatch(kube.DaemonSets.Kind, "currentNumberScheduled", "desiredNumberScheduled", "updatedNumberScheduled",
				"numberMisscheduled", "numberReady", "numberAvailable", "numberUnavailable"),
			s.workloadWatch(kube.Deployments.Kind, "replicas", "updatedReplicas", "readyReplicas",
				"availableReplicas", "unavailableReplicas", "terminatingReplicas"),
		},
		Permissions: []function.Permission{
			{Kind: api.Resource.Kind, Verbs: []string{"get", "list"}},
			{Kind: api.Resource.Kind, Subresource: "status", Verbs: []string{"patch"}},
		},
		Reconcile:  s.reconcile,
		Sweep:      s.sweep,
		SweepEvery: 10 * time.Minute,
		CRDs:       [][]byte{api.CRD},
		Upstream:   &function.Upstream{Name: "the Antrea operator", Images: []string{"antrea-operator"}},
	}
	for _, namespace := range s.Namespaces {
		for _, kind := range []kube.Kind{kube.DaemonSets.Kind, kube.Deployments.Kind} {
			spec.Permissions = append(spec.Permissions, function.Permission{Kind: kind, Namespace: namespace, Verbs: []string{"get", "create"}})
		}
	}
	for _, t := range s.targets() {
		spec.Watches = append(spec.Watches, targetWatch(t))
		spec.Permissions = append(spec.Permissions, targetPermissions(t)...)
		spec.Upstream.Conflict = "both write the same conditions on the AntreaInstall and the ClusterOperator"
	}
	return spec
})

func (s settings) workloadWatch(kind kube.Kind, counters ...string) function.Watch {
	fields := []string{
		"metadata.uid", "metadata.generation", "metadata.deletionTimestamp",
		"metadata.annotations[" + versionAnnotation + "]", "status.observedGeneration",
	}
	for _, counter := range counters {
		fields = append(fields, "status."+counter)
	}
	return function.Watch{
		Kind: kind, Namespaces: s.Namespaces, Selector: s.Selector,
		On:     []function.Action{function.Add, function.Update, function.Delete},
		Fields: fields,
		Keys:   guardsThatName(kind),
	}
}

// targetWatch wakes the function for an AntreaInstall that can now be written,
// and for a ClusterOperator that must be created again.
func targetWatch(t target) function.Watch {
	watch := function.Watch{Kind: t.Kind, Names: []string{t.name}, On: []function.Action{function.Delete}, Keys: guardsThatName(t.Kind)}
	if !t.isClusterOperator() {
		watch.Namespaces, watch.On = []string{t.namespace}, []function.Action{function.Add}
	}
	return watch
}

func targetPermissions(t target) []function.Permission {
	permissions := []function.Permission{
		{Kind: t.Kind, Namespace: t.namespace, Names: []string{t.name}, Verbs: []string{"get"}},
		{Kind: t.Kind, Namespace: t.namespace, Names: []string{t.name}, Subresource: "status", Verbs: []string{"patch"}},
	}
	if t.isClusterOperator() {
		// RBAC cannot limit a create by name. It only follows the limited get.
		permissions = append(permissions, function.Permission{Kind: t.Kind, Verbs: []string{"create"}})
	}
	return permissions
}
