package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// marker is a function whose keys are nodes. By default it copies a node's
// annotation "want" to its label "mark".
type marker struct {
	*rig.World
	reconcile function.Reconciler
	exclusive bool
	slack     float64
	keys      []string
}

func newMarker(t *testing.T, nodes ...string) *marker {
	m := &marker{reconcile: mark, keys: nodes}
	m.World = rig.NewWorld(t, function.Declare("marker", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches:     []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
			Permissions: []function.Permission{{Kind: kube.Nodes.Kind, Verbs: []string{"get", "patch", "create", "delete"}}},
			Reconcile:   func(ctx context.Context, pass *function.Pass, key string) error { return m.reconcile(ctx, pass, key) },
			Sweep:       func(context.Context, *function.Pass) (function.Lap, error) { return function.Lap{Keys: m.keys}, nil },
			Exclusive:   m.exclusive,
			TimerSlack:  m.slack,
		}
	}), nil)
	for _, name := range nodes {
		rig.Create(m.World, kube.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"want": "yes"}}})
	}
	return m
}

func mark(ctx context.Context, pass *function.Pass, key string) error {
	node, err := kube.Nodes.Get(ctx, pass.Kube, "", key)
	if node == nil {
		return err
	}
	marked := node.DeepCopy()
	metav1.SetMetaDataLabel(&marked.ObjectMeta, "mark", node.Annotations["want"])
	_, err = kube.Nodes.Patch(ctx, pass.Kube, node, marked, kube.Edit{Reason: "it is wanted"})
	return err
}

func (m *marker) markOf(name string) string {
	return rig.Get(m.World, kube.Nodes, "", name).Labels["mark"]
}

// patchAs edits a node as another field manager.
func (m *marker) patchAs(manager, name, patch string) {
	_, err := m.Dynamic(kube.Nodes.Kind, "").
		Patch(m.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
	require.NoError(m, err)
}

func (m *marker) lease() *coordinationv1.Lease {
	return rig.Get(m.World, kube.Leases, rig.Namespace, "lull-marker")
}

// warnings are the messages of the Warning Events about a node, by reason.
func (m *marker) warnings(name string) map[string]string {
	uid := rig.Get(m.World, kube.Nodes, "", name).UID
	messages := map[string]string{}
	for _, event := range rig.List(m.World, kube.Events) {
		if event.Type == corev1.EventTypeWarning && event.InvolvedObject.UID == uid {
			messages[event.Reason] = event.Message
		}
	}
	return messages
}

// quiet is an event about a node from the quiet source.
func quiet(name string) sources.Hint {
	hint := rig.Hint(function.Add, kube.Nodes.Kind, "", name)
	hint.Quiet = true
	return hint
}
