package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestHistorySaysWhatChangedAndWhy(t *testing.T) {
	m := newMarker(t, "a", "b", "c")
	m.Send(quiet("a")).Succeeded()
	m.Send(rig.Ping()).Succeeded()
	entry := record.Entry{
		Time: m.Clock.Now().UTC(), Verb: kube.Patch, APIVersion: "v1", Kind: "Node",
		Fields: []string{"metadata.labels.mark"}, Reason: "it is wanted",
	}
	first, second := entry, entry
	first.Trigger, first.Objects = "add Node a", []string{"a"}
	second.Trigger, second.Objects = "sweep", []string{"b", "c"}
	require.Equal(t, record.History{first, second}, m.Record().History)
}

func TestAPassThatChangesNothingNewDoesNotWriteTheRecord(t *testing.T) {
	for _, mode := range []kube.Mode{kube.Apply, kube.Plan} {
		t.Run(string(mode), func(t *testing.T) {
			m := newMarker(t, "a")
			m.Mode = mode
			m.Send(quiet("a")).Succeeded()
			before := m.lease().ResourceVersion
			require.Equal(t, mode == kube.Plan, m.Record().History[0].Held)
			m.Clock.Advance(time.Minute)
			m.Send(quiet("a")).Succeeded()
			require.Equal(t, before, m.lease().ResourceVersion)
		})
	}
}
