package operators

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/shared/kube"
)

// planner is the operator's binary with LULL_RUN=plan, and only the reads of its role.
func (c *cluster) planner(t *testing.T, o *operator) lulltest.CLI {
	var rules []rbacv1.PolicyRule
	for _, rule := range o.rules(t) {
		rule.Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" })
		if len(rule.Verbs) > 0 {
			rules = append(rules, rule)
		}
	}
	return o.program(t, c.account(t, o.name+"-reader", rules), "LULL_RUN=plan", "LULL_OUTPUT=json", "LULL_FUNCTION="+o.name)
}

// writes has the verb for each object that is written.
type writes map[string]kube.Verb

// plan gives what a plan names. An object that it makes and then changes counts as made.
func plan(t *testing.T, planner lulltest.CLI) writes {
	planner.T = t
	result := planner.Run()
	var planned report.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &planned), result.Stderr)
	result.Exits(min(1, len(planned.Changes)))
	named := writes{}
	for _, change := range planned.Changes {
		require.True(t, change.Held, report.Line(change.Change))
		name := stableName(change.Object.Kind + "/" + change.Object.Name)
		if named[name] == "" || change.Verb == kube.Delete {
			named[name] = change.Verb
		}
	}
	return named
}

// writesBetween gives what was done to one state to reach another.
func writesBetween(before, after state) writes {
	made := writes{}
	for name := range before {
		switch {
		case after[name] == nil, isEnding(after[name]) && !isEnding(before[name]):
			made[name] = kube.Delete
		case !cmp.Equal(before[name], after[name]):
			made[name] = kube.Patch
		}
	}
	for name := range after {
		if before[name] == nil {
			made[name] = kube.Create
		}
	}
	return made
}

func isEnding(object map[string]any) bool {
	return object["metadata"].(map[string]any)["deletionTimestamp"] != nil
}
