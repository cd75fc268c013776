package quiet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// storeRecord writes a function's Lease, as the function would.
func (s *scene) storeRecord(name string, lastSweep time.Time, timers ...record.Timer) {
	s.Helper()
	stored, err := record.Read(s.Context(), s.Admin, s.id, name)
	require.NoError(s, err)
	require.NoError(s, stored.Update(s.Context(), s.Admin, func(r *record.Record) { r.LastSweep, r.Timers = lastSweep, timers }))
}

func timerIn(delay time.Duration) record.Timer {
	return record.NewTimer("key", time.Now(), time.Now().Add(delay))
}

func TestATimerIsSentUntilItIsClearedAndOutlivesTheSource(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.options.Namespace = s.id
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.subscribe("other", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.start()

	timer := timerIn(300 * time.Millisecond)
	s.storeRecord("f", time.Time{}, timer)
	for _, hint := range s.take("f", 2) {
		require.True(t, hint.Timer)
		require.False(t, time.Now().Before(timer.At))
	}

	s.stop()
	s.take("f", 0)
	s.launch()
	s.expect("other", "sweep")
	s.until("the timer is sent again", func() bool { return s.take("f", 1)[0].Timer })

	s.storeRecord("f", time.Time{})
	s.until("the timer is cleared", func() bool { return s.Timers() == 0 && !s.OwesPing() && s.Waiting() == 0 })
	s.take("f", 0)
	s.storeRecord("f", time.Now(), timerIn(time.Hour))
	s.until("the Lease is read", func() bool { return s.Timers() == 1 })
	s.expectNoPing("f", "other")
}

func TestNoRightsOnLeasesHarmNothingElse(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.options.Namespace = s.id
	configMaps := s.watchOf(kube.ConfigMaps.Kind, adds)
	s.connectAs(s.Account(t, declaration.WatchPermissions([]function.Watch{configMaps})))
	s.subscribe("f", configMaps)
	s.start()

	s.awaitCalls(3, callsFor("leases"))
	require.Equal(t, 1, s.logged("the kind is forbidden"))
	require.NoError(t, s.Healthy())
	s.expectNoPing("f")
}

func TestPatientEventsGoWithAnyOtherWake(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.options.Namespace, s.limits.Awake = s.id, time.Hour
	pods, nodes := s.watchOf(kube.Pods.Kind, adds), s.watchOf(kube.Nodes.Kind, adds)
	pods.KeyFields, pods.Patience = []string{"spec.nodeName"}, time.Hour
	nodes.Patience = 200 * time.Millisecond
	s.subscribe("f", pods, nodes, s.watchOf(kube.ConfigMaps.Kind, adds))
	s.start()
	awaitHeld := func(count int) { s.until("the events are held", func() bool { return s.Held() == count }) }

	s.createPod("a", "n1")
	s.createPod("b", "n1")
	s.createPod("c", "n2")
	awaitHeld(2)
	s.create(kube.ConfigMaps.Kind, "urgent", "")
	var merged []kube.Ref
	for _, hint := range s.expect("f", "add ConfigMap urgent", "add Pod b", "add Pod c") {
		merged = append(merged, hint.Merged...)
	}
	require.Equal(t, []kube.Ref{kube.Pods.Ref(s.id, "a")}, merged)

	s.createPod("d", "n1")
	awaitHeld(1)
	s.create(kube.Nodes.Kind, "less-patient", "")
	s.expect("f", "add Node less-patient", "add Pod d")

	s.createPod("e", "n1")
	awaitHeld(1)
	s.storeRecord("f", time.Time{}, timerIn(2*time.Hour))
	s.until("the Lease is read", func() bool { return s.Timers() == 1 })
	require.Equal(t, 1, s.Held(), "a write to the Lease is no wake")
	s.storeRecord("f", time.Now())
	s.expect("f", "add Pod e")
}
