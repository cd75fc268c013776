package kube_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/kube"
)

func TestAHookCanHoldAWriteBackAndNeverReleaseOne(t *testing.T) {
	for _, modes := range [][2]kube.Mode{{kube.Plan, kube.Apply}, {kube.Apply, kube.Plan}, {kube.ServerDryRun, kube.Apply}} {
		own, hooked := modes[0], modes[1]
		client := new(kube.Cluster).NewClient(own).WithHooks(kube.Hooks{Mode: func(context.Context) (kube.Mode, error) { return hooked, nil }})
		made, err := client.Perform(t.Context(), kube.Change{}, func(*kube.Change) error { return nil })
		require.NoError(t, err)
		require.False(t, made, "a client in %s with a hook that says %s", own, hooked)
	}
}
