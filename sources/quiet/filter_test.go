package quiet_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestHeartbeatsSendNothing(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Page = 2
	nodes := []string{"a", "b", "c", "d", "e"}
	for _, node := range nodes {
		s.create(kube.Nodes.Kind, node, "")
		s.heartbeat(node, "True", 0)
	}
	s.subscribe("f", s.watchOf(kube.Nodes.Kind, everything, ready))
	s.start()

	for beat := range 50 {
		s.heartbeat(nodes[beat%len(nodes)], "True", beat+1)
	}
	s.heartbeat("e", "False", 100)
	require.Nil(t, s.expect("f", "update Node e")[0].Body)

	s.heartbeat("e", "False", 101)
	s.remove(kube.Nodes.Kind, "a", 0)
	s.expect("f", "delete Node a")
}

func TestKeyFieldsAreTheWholeBody(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	watch := s.watchOf(kube.Pods.Kind, everything, "metadata.deletionTimestamp")
	watch.KeyFields = []string{"spec.nodeName"}
	s.subscribe("f", watch)
	s.start()

	const body = `{"spec":{"nodeName":"n1"}}`
	s.createPod("web", "n1")
	require.JSONEq(t, body, string(s.expect("f", "add Pod web")[0].Body))
	s.remove(kube.Pods.Kind, "web", 30)
	require.JSONEq(t, body, string(s.expect("f", "update Pod web")[0].Body))
	s.createPod("unbound", "")
	require.JSONEq(t, `{}`, string(s.expect("f", "add Pod unbound")[0].Body))
}

func TestCustomKindsAreFilteredByFieldOrMetadata(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := s.customKind("Widget")
	s.InstallCRD(t, kind)
	s.create(kind, "old", "spec: {size: 1, items: [{uid: a, note: x}]}")
	s.subscribe("items", s.watchOf(kind, adds, "spec.items[*].uid"))
	s.subscribe("labels", function.Watch{Kind: kind, On: adds, Fields: []string{"metadata.labels[a.io/b]"}})
	s.start()

	s.patch(kind, "old", `{"spec":{"size":2,"items":[{"uid":"a","note":"y"}]},"metadata":{"labels":{"other":"1"}}}`)
	s.create(kind, "new", "")
	s.expect("items", "add Widget new")
	s.expect("labels", "add Widget new")

	s.patch(kind, "old", `{"spec":{"items":[{"uid":"b"}]}}`)
	s.patch(kind, "new", `{"metadata":{"labels":{"a.io/b":""}}}`)
	s.expect("items", "update Widget old")
	s.expect("labels", "update Widget new")
}

func TestOnChoosesAddsAndDeletesButNotUpdates(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.subscribe("adds", s.watchOf(kind, adds))
	s.subscribe("deletes", s.watchOf(kind, []function.Action{function.Delete}))
	s.subscribe("fields", s.watchOf(kind, nil, "data.size"))
	s.start()

	s.create(kind, "a", "data: {size: '1'}")
	s.expect("adds", "add ConfigMap a")
	s.patch(kind, "a", `{"data":{"size":null}}`)
	s.expect("fields", "update ConfigMap a")
	// Leaving the selector is a delete, and coming back an add.
	s.patch(kind, "a", `{"metadata":{"labels":null}}`)
	s.expect("deletes", "delete ConfigMap a")
	s.create(kind, "b", "")
	s.expect("adds", "add ConfigMap b")
	s.patch(kind, "a", `{"metadata":{"labels":{"scene":"`+s.id+`"}}}`)
	s.expect("adds", "add ConfigMap a")
	s.patch(kind, "b", `{"data":{"size":"2"}}`)
	s.expect("fields", "update ConfigMap b")
}

func TestAChangedKeyFieldConcernsTheOldKeyToo(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.create(kind, "a", "data: {owner: ann}")
	s.create(kind, "unowned", "")
	watch := s.watchOf(kind, nil, "data.size")
	watch.KeyFields = []string{"data.owner"}
	s.subscribe("f", watch)
	s.start()

	s.patch(kind, "unowned", `{"data":{"owner":"eve"}}`)
	s.expect("f", "update ConfigMap unowned")
	s.patch(kind, "a", `{"data":{"owner":"bob"}}`)
	both := s.expect("f", "update ConfigMap a", "update ConfigMap a")
	require.ElementsMatch(t, []string{`{"data":{"owner":"ann"}}`, `{"data":{"owner":"bob"}}`}, []string{string(both[0].Body), string(both[1].Body)})
}

func TestHashesAreHeldOnlyForLiveObjectsWithFields(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.create(kind, "stays", "")
	s.create(kind, "goes", "")
	s.subscribe("fields", s.watchOf(kind, everything, "data"))
	s.subscribe("none", s.watchOf(kind, adds))
	s.start()

	s.remove(kind, "goes", 0)
	s.expect("fields", "delete ConfigMap goes")
	require.Equal(t, []int{1, 0}, s.Hashes())
}
