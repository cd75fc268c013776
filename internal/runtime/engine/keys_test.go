package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestAKeyFieldMayHoldAnyReference(t *testing.T) {
	for _, c := range []struct {
		field, value string
		possible     bool
	}{
		{"spec.targetRef.kind", "Deployment", true},
		{"metadata.ownerReferences[controller=true].apiVersion", "apps/v1", true},
		{"metadata.labels[team]", "Team_A..1", true},
		{"spec.userName", "Jane@example.com", true},
		{"spec.nodeName", "Worker", false},
		{"spec.targetRef.namespace", "Shop", false},
		{"spec.targetRef.name", "a/b", false},
		{"metadata.ownerReferences[controller=true].apiVersion", "../v1", false},
		{"metadata.labels[team]", "a,b=c", false},
	} {
		hint := rig.Hint(function.Update, kube.Pods.Kind, "shop", "web")
		hint.Body = fieldpath.Object(map[string]string{c.field: c.value})
		subject, err := engine.SubjectOf(hint, function.Watch{Kind: kube.Pods.Kind, KeyFields: []string{c.field}})
		require.Equal(t, c.value, subject.Fields[c.field])
		require.Equal(t, c.possible, err == nil, c)
	}
}

func TestARedeliveryRunsOnlyTheKeysOfAnEventThatRemain(t *testing.T) {
	toy, event := newToy(t), rig.Hint(function.Add, kube.Nodes.Kind, "", "a")
	event.Quiet, event.Merged = true, []kube.Ref{kube.Nodes.Ref("", "b"), kube.Nodes.Ref("", "c")}
	process := toy.Start()
	toy.failOn("b")
	process.Send(event).Retryable("b: refused")
	require.Equal(t, []string{"a", "b", "c"}, toy.takeRuns())

	toy.failOn("")
	process.Send(event).Succeeded()
	require.Equal(t, []string{"b"}, toy.takeRuns())
	process.Send(event).Succeeded()
	require.Equal(t, []string{"a", "b", "c"}, toy.takeRuns(), "an event that has succeeded is run anew")
}
