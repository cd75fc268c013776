package failure_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/failure"
)

func count(counts map[string]int) { counts["a"]++ }

func TestAPanicNamesItsPlaceAndKeepsItsStackApart(t *testing.T) {
	err := failure.Recover(func() error {
		count(nil)
		return nil
	})
	require.EqualError(t, err, "panic at panic_test.go:13: assignment to entry in nil map")
	stack := failure.Stack(errors.Join(errors.New("another"), fmt.Errorf("shop/web: %w", err)))
	require.Regexp(t, `^\S+\.count\n\t\S+/panic_test.go:13\n\S+\n\t\S+/panic_test.go:17\n$`, stack)
	require.Empty(t, failure.Stack(errors.New("another")))
}
