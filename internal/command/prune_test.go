package command

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
)

func TestPruneLeavesTheRightsOfAServiceThatTheApplyDidNotReach(t *testing.T) {
	s := newSite(t, "behind")
	s.declare("writer")
	s.install("apply")
	s.install("plan", knative.Services.Name)
	for _, command := range []string{"prune -f " + s.file, "prune --image example.com/lull:2 -f " + s.file} {
		_, err := s.operate(command)
		require.ErrorContains(t, err, "the Service of writer", command)
	}

	s.install("plan")
	removed, err := s.operate("prune -f " + s.file)
	require.NoError(t, err)
	require.Contains(t, removed, "RoleBinding default/")
}
