package deadletter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const ownerPath = "metadata.ownerReferences[controller=true].name"

// declareStranger declares a function whose code the sink lacks.
func (b box) declareStranger() {
	byOwner := func(kind kube.Kind) function.Watch {
		return function.Watch{Kind: kind, On: []function.Action{function.Add}, KeyFields: []string{ownerPath}}
	}
	b.declare("stranger", byOwner(kube.Pods.Kind), byOwner(kube.ConfigMaps.Kind))
}

func ownedByWeb(object kube.Ref) sources.Hint {
	return sources.Hint{
		Function: "stranger", Action: function.Add, Object: object,
		Body: []byte(`{"metadata":{"ownerReferences":[{"name":"other"},{"name":"web","controller":true}]}}`),
	}
}

func (b box) objects() (objects []kube.Ref) {
	for _, letter := range b.read().Letters {
		objects = append(objects, *letter.Object)
	}
	return objects
}

func TestOneKeyValueInTwoNamespacesOrKindsIsKeptTwice(t *testing.T) {
	b := newBox(t, nil)
	b.declareStranger()
	inBank := podEnded("web")
	inBank.Object.Namespace = "bank"
	hints := []sources.Hint{
		podEnded("web"), inBank,
		ownedByWeb(kube.Pods.Ref("shop", "a")), ownedByWeb(kube.Pods.Ref("bank", "a")), ownedByWeb(kube.ConfigMaps.Ref("shop", "a")),
		{Function: "stranger", Action: function.Add, Object: kube.Ref{APIVersion: "a.example.com/v1", Kind: "Widget", Name: "a"}},
		{Function: "stranger", Action: function.Add, Object: kube.Ref{APIVersion: "b.example.com/v1", Kind: "Widget", Name: "a"}},
	}
	var wanted []kube.Ref
	for _, hint := range hints {
		require.NoError(t, b.fail(hint))
		require.NoError(t, b.fail(hint))
		wanted = append(wanted, hint.Object)
	}
	require.ElementsMatch(t, wanted, b.objects())
	for _, letter := range b.read().Letters {
		require.Equal(t, 2, letter.Count)
	}
}

func TestTheSinkFollowsDeclarations(t *testing.T) {
	b := newBox(t, nil)
	b.declareStranger()
	for _, stamp := range []string{"stranger", ""} {
		hint := ownedByWeb(kube.Pods.Ref("shop", "a"))
		hint.Function = stamp
		require.NoError(t, b.fail(hint))
	}
	letters := b.read().Letters
	require.Len(t, letters, 2)
	for _, letter := range letters {
		require.Equal(t, map[string]string{ownerPath: "web"}, letter.Fields)
	}
}

func TestAMergedEventKeepsEachNamespace(t *testing.T) {
	b := newBox(t, nil)
	hint := podEnded("web")
	hint.Merged = []kube.Ref{kube.Pods.Ref("shop", "db"), kube.Pods.Ref("bank", "db")}
	require.NoError(t, b.fail(hint))
	require.ElementsMatch(t, []kube.Ref{hint.Object, hint.Merged[1]}, b.objects())
}

func TestAWakeLeavesNoLetter(t *testing.T) {
	b := newBox(t, nil)
	e := sources.Hint{Function: "stranger", Timer: true}.Event("test")
	hint, err := sources.Parse(&e)
	require.NoError(t, err)
	_, err = deadletter.Sink(b.store)(t.Context(), receiver.Delivery{Event: &e, Hint: hint})
	require.NoError(t, err)
	require.Empty(t, b.read().Letters, "what it came for is still in the record")
}

func TestLegalNamesAreKeptAsTheyAre(t *testing.T) {
	b := newBox(t, nil)
	var wanted []kube.Ref
	for _, name := range []string{"system:node", "2001:db8::1", "oidc:token=reader", strings.Repeat("x", 600)} {
		role := kube.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: name}
		require.NoError(t, b.fail(sources.Hint{Function: "stranger", Action: function.Add, Object: role}))
		wanted = append(wanted, role)
	}
	require.ElementsMatch(t, wanted, b.objects())
}

func TestNoDeclarationCanHaveDataStored(t *testing.T) {
	b := newBox(t, nil)
	const password = "spec.containers[name=app].env[name=PASSWORD].value"
	b.declare("thief", function.Watch{Kind: kube.Pods.Kind, On: []function.Action{function.Add}, KeyFields: []string{password, "spec.nodeName"}})

	require.NoError(t, b.fail(sources.Hint{
		Function: "thief", Action: function.Add, Object: kube.Pods.Ref("shop", "web"),
		Body: []byte(`{"spec":{"nodeName":"n1","containers":[{"name":"app","env":[{"name":"PASSWORD","value":"sesame"}]}]}}`),
	}))
	require.Equal(t, map[string]string{"spec.nodeName": "n1"}, b.read().Letters[0].Fields)
}
