package kube_test

import (
	"context"
	"errors"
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

func TestAGateCannotOpenAnEarlierOne(t *testing.T) {
	braked := errors.New("braked")
	client := new(kube.Cluster).NewClient(kube.Apply).
		WithHooks(kube.Hooks{Gate: func(context.Context, kube.Change, func() error) error { return braked }}).
		WithHooks(kube.Hooks{Gate: func(_ context.Context, _ kube.Change, write func() error) error { return write() }})
	made, err := client.Perform(t.Context(), kube.Change{}, func(*kube.Change) error { return nil })
	require.ErrorIs(t, err, braked)
	require.False(t, made)
}
