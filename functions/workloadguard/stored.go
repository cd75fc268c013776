package workloadguard

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

// Earlier releases stored drifts and yields only as lines of a message, and their
// CRD prunes the fields. The old form is read by these words, so they must not change.
const (
	differsFromManifest = "differs from manifest "
	namedByOlderGuard   = "already named by the older guard "
)

// storedDrifts reads the old form if the field does not agree with the condition:
// it was pruned, or an earlier release has written the condition since.
func storedDrifts(g *api.WorkloadGuard) []api.Drift {
	lines := linesOf(g, drifted)
	if slices.Equal(driftLines(g.Status.Drifts), lines) {
		return g.Status.Drifts
	}
	var drifts []api.Drift
	for _, message := range lines {
		if workload, rest, found := strings.Cut(message, ": "+differsFromManifest); found {
			revision, paths, _ := strings.Cut(rest, " in ")
			drifts = append(drifts, api.Drift{Workload: workload, Revision: revision, ReplicasOnly: paths == replicasPath, Message: message})
		}
	}
	return drifts
}

// storedYields reads the old form in the same cases as [storedDrifts].
func storedYields(g *api.WorkloadGuard) []api.Yield {
	var yields []api.Yield
	for _, message := range linesOf(g, degraded) {
		if _, holder, found := strings.Cut(message, namedByOlderGuard); found {
			yields = append(yields, api.Yield{Guard: holder, Message: message})
		}
	}
	if slices.EqualFunc(g.Status.Yields, yields, func(a, b api.Yield) bool { return a.Message == b.Message }) {
		return g.Status.Yields
	}
	return yields
}

// sameStatus ignores drifts and yields, which change only when a message does.
// Otherwise every pass would write them again under a CRD that prunes them.
func sameStatus(a, b api.Status) bool {
	a.Drifts, a.Yields = b.Drifts, b.Yields
	return equality.Semantic.DeepEqual(a, b)
}

func linesOf(g *api.WorkloadGuard, conditionType string) []string {
	c := kube.FindCondition(g.Status.Conditions, conditionType)
	if c == nil || c.Message == "" {
		return nil
	}
	return strings.Split(c.Message, "\n")
}
