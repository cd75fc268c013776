package functiontest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// An example has no *testing.T, so go test only compiles it.
func TestTheExamplesPass(test *testing.T) {
	for _, example := range []func(){Example, ExampleWorld_Wake, ExampleWorld_Before, ExampleWorld_Refuse, ExampleEdit} {
		test.Run("", func(subtest *testing.T) {
			t = subtest
			example()
		})
	}
}

func idle(context.Context, *function.Pass, string) error { return nil }

func namesOf[T any](w *functiontest.World, resource kube.Resource[T]) (names []string) {
	for _, object := range functiontest.List(w, resource.Metadata()) {
		names = append(names, object.Name)
	}
	return names
}

func TestEachWorldStartsAsTheFirstDid(t *testing.T) {
	clusterRoles := kube.BuiltIn[rbacv1.ClusterRole]()
	reviews := kube.Kind{Group: "authentication.k8s.io", Version: "v1", Name: "TokenReview", Plural: "tokenreviews"}
	t.Run("a function that reads no Namespace", func(t *testing.T) { functiontest.Suite{Function: expire}.NewWorld(t).Apply(draft) })

	suite := functiontest.Suite{Function: sweeping(idle, may(kube.Namespaces.Kind, "list"), may(reviews, "create"))}
	for range 2 {
		t.Run("one that does", func(t *testing.T) {
			w := suite.NewWorld(t)
			require.Equal(t, []string{"default", "kube-node-lease", "kube-public", "kube-system", "lull-system"}, namesOf(w, kube.Namespaces))
			require.NotContains(t, functiontest.Get(w, kube.Namespaces, "", "default").Labels, "team")
			require.NotContains(t, namesOf(w, clusterRoles), "rig-operator")
			require.Contains(t, namesOf(w, clusterRoles), "view")
			require.NotContains(t, namesOf(w, kube.ConfigMaps), "draft")

			w.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}, finalizers: [example.com/hold]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: a}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: rig-operator}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
` + draft)
			require.Equal(t, "a", functiontest.Get(w, kube.Namespaces, "", "shop").Labels["team"])
			w.Remove(clusterRoles.Kind, "", "view")
			w.Delete(kube.Namespaces.Kind, "", "shop")
			require.Equal(t, corev1.NamespaceTerminating, functiontest.Get(w, kube.Namespaces, "", "shop").Status.Phase)
		})
	}
}

func TestARemovedNamespaceTakesItsContents(t *testing.T) {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	w.Apply(draft)
	w.Remove(kube.Namespaces.Kind, "", "shop")
	require.Nil(t, functiontest.Get(w, kube.Namespaces, "", "shop"))
	require.Nil(t, functiontest.Get(w, kube.ConfigMaps, "shop", "draft"))
	w.Apply(draft)
}

// Its plural cannot be guessed, it has no status subresource, and it is in flow style.
const gooseCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: geese.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Goose, plural: geese},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {status: {
    type: object, properties: {eggs: {type: integer, default: 3}, fed: {type: boolean}}}}}}}]}}`

type Goose struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Eggs int  `json:"eggs,omitempty"`
		Fed  bool `json:"fed,omitempty"`
	} `json:"status"`
}

func TestACRDIsNotReplacedByAStandIn(t *testing.T) {
	geese := kube.Custom[Goose]("example.com/v1", "geese", kube.Namespaced)
	for name, fn := range map[string]*function.Function{"declared": sweeping(idle, may(geese.Kind, "get")), "discovered": expire} {
		t.Run(name, func(t *testing.T) {
			w := functiontest.Suite{Function: fn, CRDs: [][]byte{[]byte(gooseCRD)}}.NewWorld(t)
			require.Empty(t, namesOf(w, geese))
			w.Apply(`{apiVersion: example.com/v1, kind: Goose, metadata: {name: a}, status: {fed: true}}`)
			applied := functiontest.Get(w, geese, "default", "a")
			require.Equal(t, 3, applied.Status.Eggs)

			copied := &Goose{ObjectMeta: metav1.ObjectMeta{Namespace: "farm", Name: "b"}, Status: applied.Status}
			require.True(t, functiontest.Create(w, geese, copied).Status.Fed)
		})
	}
}

func TestAnEventCarriesTheFieldsOfARemovedObject(t *testing.T) {
	var keys []string
	fn := function.Declare("follower", "Follows a field", func(struct{}) function.Spec {
		return function.Spec{
			Watches: []function.Watch{{
				Kind: kube.ConfigMaps.Kind, On: []function.Action{function.Delete}, KeyFields: []string{"data.owner"},
				Keys: func(_ context.Context, _ *function.Pass, subject function.Subject) ([]string, error) {
					keys = append(keys, subject.Fields["data.owner"])
					return nil, nil
				},
			}},
			Reconcile: idle,
			Sweep:     func(context.Context, *function.Pass) (function.Lap, error) { return function.Lap{}, nil },
		}
	})
	w := functiontest.Suite{Function: fn}.NewWorld(t)
	w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: child}, data: {owner: parent}}`)
	w.Remove(kube.ConfigMaps.Kind, "default", "child")
	w.Event(function.Delete, kube.ConfigMaps.Kind, "default", "child").Succeeded()
	require.Equal(t, []string{"parent", "parent"}, keys, "once for the plan, and once for the delivery")
}

func TestATimerMayCountFromALaterCreation(t *testing.T) {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	started := w.Now()
	require.Eventually(t, func() bool { return time.Since(started) > time.Second }, time.Minute, 10*time.Millisecond)
	w.Apply(draft)
	w.Sweep().Succeeded()
	w.RequireTimer("shop/draft", time.Hour)
}

func TestParallelWorldsTakeTurns(t *testing.T) {
	for range 3 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			w := functiontest.Suite{Function: expire}.NewWorld(t)
			functiontest.Create(w, kube.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", GenerateName: "only-"}})
			inShop, err := kube.ConfigMaps.List(t.Context(), w.Client(), kube.Query{Namespace: "shop"})
			require.NoError(t, err)
			require.Len(t, inShop, 1)
		})
	}
}
