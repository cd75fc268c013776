package operators

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/test/lulltest"
)

func TestPlansOfUnmodifiedOperators(t *testing.T) {
	requireIsolation(t)
	audit := newAuditLog(t, "system:serviceaccount:default:planner")
	c := startCluster(t, audit.serverFlags...)
	// The user may do anything, so it is not RBAC that keeps a plan from writing.
	user := c.account(t, "planner", []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}})
	for _, u := range upstreams {
		u.install(t, c)
	}
	t.Run("equal the real run", func(t *testing.T) {
		for _, u := range upstreams {
			t.Run(u.name, func(t *testing.T) {
				t.Parallel()
				u.planAndEdit(t, c, lulltest.CLI{T: t, Env: []string{user}})
			})
		}
	})
	require.Equal(t, []string{"get", "list"}, audit.verbs(t))
}

// planAndEdit plans while the real program runs and holds its Lease, as it would in a user's cluster.
func (u *upstream) planAndEdit(t *testing.T, c *cluster, lull lulltest.CLI) {
	u.start(t, c)
	u.settle(t, c)
	command, edit := u.command(t), writeFile(t, "edit.yaml", u.edit)
	plan := func(code int, args ...string) (planned report.Report) {
		result := lull.Run(append([]string{"plan", "-o", "json", "-n", u.namespace}, args...)...).Exits(code)
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &planned))
		return planned
	}

	planned := plan(1, append([]string{"--apply", edit, "--"}, command...)...)
	changes := plannedEffects(operatorsChanges(planned))
	require.Subset(t, slices.Collect(maps.Keys(changes)), u.writes)
	require.Len(t, planned.Unseen, 1, "only the step after the pods have run")
	if u == upstreamJobSet {
		fromImage := plan(1, "--apply", edit, "--from", u.release(t), "--image", lulltest.ImageArchive(t, command[0]))
		require.Empty(t, cmp.Diff(changes, plannedEffects(operatorsChanges(fromImage))), "the plan from an image")
	}

	before, err := c.contents(t.Context(), u.namespace)
	require.NoError(t, err)
	edited := before.with(c.kubectlApply(t, u.edit))
	require.Empty(t, cmp.Diff(effectsBetween(before, edited), plannedEffects(planned.Applied)), "the edit itself")
	equalsPlan := func(ctx context.Context) error {
		now, err := c.contents(ctx, u.namespace)
		if err != nil {
			return err
		}
		if difference := cmp.Diff(effectsBetween(edited, now), changes); difference != "" {
			return errors.New("- was only made, and + only planned:\n" + difference)
		}
		return nil
	}
	require.NoError(t, retry(t.Context(), equalsPlan))

	settled := plan(0, append([]string{"--"}, command...)...)
	require.Empty(t, settled.Changes)
	require.Empty(t, settled.Unseen)
	require.NoError(t, equalsPlan(t.Context()), "the real run went no further")
}
