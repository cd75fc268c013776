// Package workloadguard recreates the DaemonSets and Deployments that a
// WorkloadGuard declares, and reports how their rollout is going.
//
// Its key is a guard's name. The rules that the comments cite are in
// docs/functions/workloadguard.md.
package workloadguard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const functionName = "workloadguard"

// Function is the declaration.
var Function = function.Declare(functionName, "Recreates deleted workloads and reports their rollout", func(s settings) function.Spec {
	s.Namespaces = slices.Compact(slices.Sorted(slices.Values(s.Namespaces)))
	r := reconciler{settings: s, guards: newDirectory(), slots: semaphore.NewWeighted(maxAtOnce)}
	spec := function.Spec{
		Watches: []function.Watch{
			{
				Kind: api.Resource.Kind,
				// A deletion may leave a workload to a newer guard.
				On: []function.Action{function.Add, function.Update, function.Delete},
				// Our own write of a status wakes us too, so the targets are updated even if the writer died first.
				Fields: []string{"metadata.generation", "status"},
				Keys:   r.guards.guardAndRivals,
			},
			r.workloadWatch(kube.DaemonSets.Kind, "currentNumberScheduled", "desiredNumberScheduled", "updatedNumberScheduled",
				"numberMisscheduled", "numberReady", "numberAvailable", "numberUnavailable"),
			r.workloadWatch(kube.Deployments.Kind, "replicas", "updatedReplicas", "readyReplicas",
				"availableReplicas", "unavailableReplicas", "terminatingReplicas"),
		},
		Permissions: []function.Permission{
			{Kind: api.Resource.Kind, Verbs: []string{"get", "list"}},
			{Kind: api.Resource.Kind, Subresource: "status", Verbs: []string{"patch"}},
			{Kind: kube.Events.Kind, Namespace: metav1.NamespaceDefault, Verbs: []string{"get", "create"}},
		},
		Reconcile:  r.reconcile,
		Sweep:      r.sweep,
		Faults:     degradedGuards,
		SweepEvery: 10 * time.Minute,
		// Rollouts that began together are then judged in one wake.
		TimerSlack: 0.1,
		CRDs:       [][]byte{api.CRD},
		Upstream:   &function.Upstream{Name: "the Antrea operator", Images: []string{"antrea-operator"}},
	}
	for _, namespace := range s.Namespaces {
		for _, kind := range workloadKinds {
			permission := function.Permission{Kind: kind, Namespace: namespace, Verbs: []string{"get", "list", "create"}}
			spec.Permissions = append(spec.Permissions, permission)
		}
	}
	for _, t := range s.targets() {
		spec.Watches = append(spec.Watches, r.targetWatch(t))
		spec.Permissions = append(spec.Permissions, targetPermissions(t)...)
		spec.Upstream.Conflict = "both write the same conditions on the AntreaInstall and the ClusterOperator"
	}
	return spec
})

func (r reconciler) workloadWatch(kind kube.Kind, counters ...string) function.Watch {
	fields := []string{
		"metadata.uid", "metadata.generation", "metadata.deletionTimestamp",
		"metadata.annotations[" + versionAnnotation + "]", "status.observedGeneration",
	}
	for _, counter := range counters {
		fields = append(fields, "status."+counter)
	}
	return function.Watch{
		Kind: kind, Namespaces: r.Namespaces, Selector: r.Selector,
		On:     []function.Action{function.Add, function.Update, function.Delete},
		Fields: fields,
		Keys:   r.guards.guardsThatName(kind),
	}
}

// targetWatch wakes the function for an AntreaInstall that can now be written,
// for a ClusterOperator that must be created again, and for an edit of what we publish.
func (r reconciler) targetWatch(t target) function.Watch {
	watch := function.Watch{Kind: t.Kind, Names: []string{t.name}, On: []function.Action{function.Delete}, Keys: r.guards.guardsThatName(t.Kind)}
	for _, conditionType := range []string{available, progressing, degraded, upgradeable} {
		for _, field := range []string{"status", "reason", "message"} {
			watch.Fields = append(watch.Fields, "status.conditions[type="+conditionType+"]."+field)
		}
	}
	if t.isClusterOperator() {
		watch.Fields = append(watch.Fields, "status.versions", "status.relatedObjects")
	} else {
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

// degradedGuards gives each guard's first complaint.
func degradedGuards(ctx context.Context, pass *function.Pass) ([]string, error) {
	var faults []string
	err := api.Resource.Each(ctx, pass.Kube, kube.Query{}, func(g *api.WorkloadGuard) {
		c := kube.FindCondition(g.Status.Conditions, degraded)
		if c == nil || c.Status != metav1.ConditionTrue || g.DeletionTimestamp != nil {
			return
		}
		first, _, _ := strings.Cut(c.Message, "\n")
		fault := fmt.Sprintf("WorkloadGuard %s is Degraded (%s): %s", g.Name, c.Reason, first)
		if more := strings.Count(c.Message, "\n"); more > 0 {
			fault += fmt.Sprintf(", and %d more", more)
		}
		faults = append(faults, redact.Line(fault))
	})
	if err != nil {
		return nil, err
	}
	return faults, nil
}
