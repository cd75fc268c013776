package function_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

type settings struct {
	Namespaces []string      `env:"TOY_NAMESPACES" envDefault:"a"`
	Timeout    time.Duration `env:"TOY_TIMEOUT" envDefault:"1m"`
	Cluster    string        `env:"TOY_CLUSTER" required:"true"`
}

func configure(environment map[string]string) (got settings, err error) {
	_, err = function.Declare("toy", "", func(s settings) function.Spec {
		got = s
		return function.Spec{Watches: []function.Watch{{Kind: kube.Pods.Kind, Namespaces: s.Namespaces, On: []function.Action{function.Add}}}}
	}).Configure(environment)
	return got, err
}

func TestSettings(t *testing.T) {
	t.Setenv("TOY_TIMEOUT", "5s")
	got, err := configure(map[string]string{"TOY_CLUSTER": " prod\r\n", "TOY_NAMESPACES": "x, y,", "TIMEOUT": "9s", "NAMESPACES": "z"})
	require.NoError(t, err)
	require.Equal(t, settings{Namespaces: []string{"x", "y"}, Timeout: time.Minute, Cluster: "prod"}, got, "only the given variables count, and only by their full names")

	got, err = configure(nil)
	require.True(t, function.IsUnset(err))
	require.ErrorContains(t, err, "TOY_CLUSTER")
	require.Equal(t, []string{"a"}, got.Namespaces, "the Spec is still made, for manifests")

	_, err = configure(map[string]string{"TOY_TIMEOUT": "soon"})
	require.False(t, function.IsUnset(err))
	require.ErrorContains(t, err, "TOY_TIMEOUT")

	_, err = configure(map[string]string{"TOY_CLUSTER": "prod", "TOY_NAMESPACES": "../x"})
	require.ErrorContains(t, err, "cannot be the name of a namespace")
}

func TestOnlyWhollyPermanentErrorsArePermanent(t *testing.T) {
	passing, lasting := errors.New("passing"), fmt.Errorf("wrapped: %w", function.Permanent(errors.ErrUnsupported))
	require.ErrorIs(t, lasting, errors.ErrUnsupported)
	require.True(t, function.IsPermanent(function.Join(lasting, nil, lasting)))
	require.False(t, function.IsPermanent(function.Join(lasting, passing)))
	require.NoError(t, function.Permanent(nil))
}

func TestTryAllTriesAllAndReportsOnce(t *testing.T) {
	err := function.TryAll(t.Context(), []string{"a", "fine", "b", "panic"}, func(item string) error {
		switch item {
		case "fine":
			return nil
		case "panic":
			panic("oops")
		}
		return errors.New(item)
	})
	require.Regexp(t, `3 failed: a; b; panic at function_test.go:\d+: oops`, err)
}

func TestConvergeRepeatsOnlyWhatIsStale(t *testing.T) {
	for cause, wanted := range map[error]int{function.ErrStale: 3, errors.ErrUnsupported: 1} {
		attempts := 0
		err := function.Converge(3, func() error {
			attempts++
			return function.Join(errors.New("another pod"), cause)
		})
		require.ErrorIs(t, err, cause)
		require.Equal(t, wanted, attempts)
	}
}

func TestAKeyFieldThatMatchesManyIsRefused(t *testing.T) {
	_, err := function.Declare("toy", "", func(struct{}) function.Spec {
		watch := function.Watch{Kind: kube.Pods.Kind, On: []function.Action{function.Add}, KeyFields: []string{"spec.volumes[*].name"}}
		return function.Spec{Watches: []function.Watch{watch}}
	}).Configure(nil)
	require.ErrorContains(t, err, "names one object")
}
