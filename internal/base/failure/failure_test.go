package failure_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/failure"
)

func TestSplitJudgesEachBranch(t *testing.T) {
	isEOF := func(err error) bool { return err == io.EOF } //nolint:errorlint // Split unwraps.
	wrapped, other := fmt.Errorf("read: %w", io.EOF), errors.New("other")
	for name, c := range map[string]struct {
		err              error
		matching, others []error
	}{
		"nil has no branch":          {},
		"a branch keeps its context": {err: wrapped, matching: []error{wrapped}},
		"nothing matches":            {err: other, others: []error{other}},
		"joins are wrapped and nested": {
			err:      fmt.Errorf("all: %w", errors.Join(io.EOF, errors.Join(other, wrapped))),
			matching: []error{io.EOF, wrapped}, others: []error{other},
		},
	} {
		matching, others := failure.Split(c.err, isEOF)
		require.Equal(t, c.matching, matching, name)
		require.Equal(t, c.others, others, name)
		require.Equal(t, c.others == nil, failure.All(c.err, isEOF), name)
	}
}

func TestAMatchAboveAJoinCoversItsBranches(t *testing.T) {
	marked := fmt.Errorf("marked: %w", errors.Join(io.EOF, io.ErrClosedPipe))
	require.True(t, failure.All(marked, func(err error) bool { return err == marked })) //nolint:errorlint // All unwraps.
}
