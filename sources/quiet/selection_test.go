package quiet_test

import (
	"context"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources/quiet"
)

var listAndWatch = []string{"list", "watch"}

func TestNamespacesAndNamesNeedNoWiderPermission(t *testing.T) {
	s, second, outside := newScene(t, rig.Shared(t)), newScene(t, rig.Shared(t)), newScene(t, rig.Shared(t))
	kind, names := kube.ConfigMaps.Kind, []string{"a", "b"}
	s.connectAs(s.Account(t, []function.Permission{
		{Kind: kind, Verbs: listAndWatch, Namespace: s.id, Names: names},
		{Kind: kind, Verbs: listAndWatch, Namespace: second.id, Names: names},
	}))
	s.subscribe("f", function.Watch{Kind: kind, Namespaces: []string{s.id, second.id, s.id}, Names: names, On: adds})
	s.start()

	outside.create(kind, "a", "")
	s.create(kind, "other", "")
	s.create(kind, "a", "")
	second.create(kind, "b", "")
	s.expect("f", "add ConfigMap a", "add ConfigMap "+second.id+"/b")
	require.Zero(t, s.logged("forbidden"))
}

func TestFieldSelectorNarrowsTheWatch(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	watch := s.watchOf(kube.Pods.Kind, everything)
	watch.FieldSelector = "spec.nodeName!=,status.phase!=Succeeded"
	s.subscribe("f", watch)
	s.start()

	s.createPod("unbound", "")
	s.createPod("bound", "n1")
	s.expect("f", "add Pod bound")
	s.patch(kube.Pods.Kind, "bound", `{"status":{"phase":"Succeeded"}}`, "status")
	s.expect("f", "delete Pod bound")
}

func TestEachSelectionIsReadOnceInItsCheapestForm(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Page = 2
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.create(kube.Nodes.Kind, name, "")
		s.create(kube.ConfigMaps.Kind, name, "")
		s.createPod(name, "n1")
	}
	s.subscribe("f", s.watchOf(kube.Nodes.Kind, adds, ready), s.watchOf(kube.ConfigMaps.Kind, adds, "metadata.labels"))
	s.subscribe("g", s.watchOf(kube.Nodes.Kind, adds, "metadata.labels"), s.watchOf(kube.Pods.Kind, adds))
	s.start()

	for resource, want := range map[string]struct {
		pages    int
		metadata bool
	}{"nodes": {3, false}, "configmaps": {3, true}, "pods": {1, true}} {
		require.Len(t, s.tap.seen(callsFor(resource), isWatch), 1, resource)
		require.Len(t, s.tap.seen(callsFor(resource), isList), want.pages, resource)
		for _, c := range s.tap.seen(callsFor(resource)) {
			require.Contains(t, c.contentType, "protobuf", resource)
			require.Equal(t, want.metadata, strings.Contains(c.accept, "PartialObjectMetadata"), resource)
			require.Equal(t, isWatch(c), c.query.Has("resourceVersion"), resource)
		}
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	config := &rest.Config{Host: "https://127.0.0.1:1"}
	send := func(context.Context, event.Event) error { return nil }
	of := func(watch function.Watch) []quiet.Subscription {
		return []quiet.Subscription{{Function: "f", Watches: []function.Watch{watch}}}
	}
	pods := kube.Pods.Kind
	for want, subscriptions := range map[string][]quiet.Subscription{
		`one has ""`:                           {{}},
		`one has "f"`:                          {{Function: "f"}, {Function: "f"}},
		"its kind needs":                       of(function.Watch{}),
		`f's watch of pods: label selector "=`: of(function.Watch{Kind: pods, Selector: "=="}),
		`field selector "x"`:                   of(function.Watch{Kind: pods, FieldSelector: "x"}),
		`"a/b" cannot be`:                      of(function.Watch{Kind: pods, Namespaces: []string{"a/b"}}),
		"Names is empty":                       of(function.Watch{Kind: pods, Names: []string{""}}),
		`"spec..x" is not a field path`:        of(function.Watch{Kind: pods, Fields: []string{"spec..x"}}),
	} {
		_, err := quiet.New(quiet.Options{Config: config, Send: send, Subscriptions: subscriptions})
		require.ErrorContains(t, err, want)
	}
	_, err := quiet.New(quiet.Options{Config: config})
	require.ErrorContains(t, err, "Send")
}
