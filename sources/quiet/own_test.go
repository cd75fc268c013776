package quiet_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestNothingOfLullsOwnCausesAnEvent(t *testing.T) {
	s, elsewhere := newScene(t, rig.Shared(t)), newScene(t, rig.Shared(t))
	s.options.Namespace = s.id
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, everything, "data"), s.watchOf(kube.Events.Kind, adds))
	s.start()
	apply := func(kind, namespace, name, label, rest string) {
		require.NoError(t, s.Applier.Apply(t.Context(), fmt.Appendf(nil,
			"{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: %s, labels: {scene: %s, %s}}, %s}", kind, namespace, name, s.id, label, rest)))
	}
	const own = "app.kubernetes.io/part-of: lull"
	about := func(namespace string) string {
		return "involvedObject: {kind: Pod, name: p, namespace: " + namespace + "}"
	}

	apply("ConfigMap", s.id, "lull-deadletters", own, "data: {a: '1'}")
	apply("ConfigMap", s.id, "lull-deadletters", own, "data: {a: '2'}")
	apply("ConfigMap", s.id, "theirs", "", "")
	apply("Event", s.id, "a-function-was-scheduled", "", about(s.id))
	apply("Event", elsewhere.id, "a-write-was-refused", own, about(elsewhere.id))
	apply("Event", elsewhere.id, "theirs", "", about(elsewhere.id))
	s.expect("f", "add ConfigMap theirs", "add Event "+elsewhere.id+"/theirs")
}
