// Package nodepodprobe turns the results of OpenKruise's custom probes into
// labels, annotations and conditions on pods, and keeps one NodePodProbe per node.
//
// Its key is a node's name. The rules that the comments cite are in
// docs/functions/nodepodprobe.md.
package nodepodprobe

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	functionName = "nodepodprobe"

	nodeNameField = "spec.nodeName"
	// runningPods are bound and have not ended, though they may be terminating.
	runningPods = nodeNameField + "!=,status.phase!=Succeeded,status.phase!=Failed"
	statesField = "status.podProbeStatuses[*].probeStates[*]"

	// patience lets the function sleep in a cluster whose pods end all day. The
	// entry of a dead pod does no harm meanwhile.
	patience = time.Hour
)

type settings struct {
	PodSelector string `env:"NODEPODPROBE_POD_SELECTOR" json:"podSelector" help:"Label selector for the pods whose end or lost marks wake the function; empty means every pod"`
}

func (s settings) Validate() error {
	if _, err := labels.Parse(s.PodSelector); err != nil {
		return fmt.Errorf("NODEPODPROBE_POD_SELECTOR must be a label selector such as app=game-server: %w", err)
	}
	return nil
}

// Function is the declaration.
var Function = function.Declare(functionName, "Turns OpenKruise probe results into pod labels and conditions", declare)

func declare(s settings) function.Spec {
	always := []function.Action{function.Add, function.Update, function.Delete}
	return function.Spec{
		Watches: []function.Watch{
			{
				Kind: nodePodProbes.Kind, On: always,
				// Not the times, which the daemon refreshes every ten minutes.
				Fields: []string{
					"spec.podProbes[*].uid", "status.podProbeStatuses[*].uid",
					statesField + ".name", statesField + ".state", statesField + ".message",
				},
			},
			{
				Kind: kube.Nodes.Kind, Selector: nodeTypeLabel + "!=" + virtualType,
				On:     []function.Action{function.Add, function.Delete},
				Fields: []string{"metadata.deletionTimestamp"},
			},
			{
				// A pod that ends leaves the field selector, and so arrives as a delete.
				Kind: kube.Pods.Kind, Selector: s.PodSelector, FieldSelector: runningPods,
				On: []function.Action{function.Delete}, Patience: patience,
				// Labels and annotations, for a mark that someone removes.
				Fields:    []string{"metadata.deletionTimestamp", "metadata.labels", "metadata.annotations"},
				KeyFields: []string{nodeNameField}, Keys: nodeOfPod,
			},
			{
				// Kruise's manager writes a marker's status whenever its pods come and go.
				Kind: podProbeMarkers.Kind, On: always, QuietOnly: true,
				Fields: []string{"spec.probes", "metadata.deletionTimestamp"},
				Keys:   allKeys,
			},
			{
				// A node that has become virtual still has its NodePodProbe, which does no harm meanwhile.
				Kind: kube.Nodes.Kind, Selector: nodeTypeLabel + "=" + virtualType, QuietOnly: true,
				On: []function.Action{function.Delete}, Patience: patience,
				Fields: []string{"metadata.deletionTimestamp"},
			},
		},
		Permissions: []function.Permission{
			{Kind: nodePodProbes.Kind, Verbs: []string{"get", "list", "create", "patch", "delete"}},
			{Kind: podProbeMarkers.Kind, Verbs: []string{"list"}},
			{Kind: kube.Nodes.Kind, Verbs: []string{"get", "list"}},
			// get lets the engine name whoever keeps undoing a mark.
			{Kind: kube.Pods.Kind, Verbs: []string{"get", "list"}},
			{Kind: kube.Pods.Kind, Subresource: "status", Verbs: []string{"patch"}},
			{Kind: kube.Events.Kind, Verbs: []string{"get", "create"}},
		},
		Reconcile:    reconcile,
		Sweep:        sweep,
		Confinements: []function.Confinement{onlyMarks(), onlyPruning(), onlyEmpty()},
		Upstream:     &function.Upstream{Name: "OpenKruise's manager", Images: []string{"kruise-manager"}},
	}
}

// allKeys serves a marker, whose pods may be on any node.
func allKeys(context.Context, *function.Pass, function.Subject) ([]string, error) {
	return []string{function.AllKeys}, nil
}

func nodeOfPod(_ context.Context, _ *function.Pass, pod function.Subject) ([]string, error) {
	if node := pod.Fields[nodeNameField]; node != "" {
		return []string{node}, nil
	}
	return nil, nil
}
