package quiet_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// awaitCalls waits for count more calls that meet the conditions.
func (s *scene) awaitCalls(count int, conditions ...func(call) bool) {
	s.Helper()
	count += len(s.tap.seen(conditions...))
	s.until("the source has called again", func() bool { return len(s.tap.seen(conditions...)) >= count })
}

// expectNoPing requires that no function is owed a ping, and that the next event
// of each is the add of a new ConfigMap.
func (s *scene) expectNoPing(functions ...string) {
	s.Helper()
	require.False(s, s.OwesPing())
	s.create(kube.ConfigMaps.Kind, "marker", "")
	for _, name := range functions {
		s.expect(name, "add ConfigMap marker")
	}
}

// version is the latest resource version of the scene's server.
func (s *scene) version() int {
	list, err := s.Dynamic(kube.Nodes.Kind, "").List(s.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(s, err)
	version, err := strconv.Atoi(list.GetResourceVersion())
	require.NoError(s, err)
	return version
}

func TestWatchesOutliveTheirConnections(t *testing.T) {
	cluster := rig.NewCluster(t)

	t.Run("a timeout resumes from the bookmark with no ping", func(t *testing.T) {
		s, other := newScene(t, cluster), newScene(t, cluster)
		s.limits.Watch = 3 * time.Second
		s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds, "data"))
		s.start()
		lists := len(s.tap.seen(isSelectedList))

		other.create(kube.ConfigMaps.Kind, "unselected", "")
		s.until("a watch starts from a bookmark", func() bool {
			watches := s.tap.seen(isWatch)
			return watches[len(watches)-1].query.Get("resourceVersion") != watches[0].query.Get("resourceVersion")
		})
		require.Len(t, s.tap.seen(isSelectedList), lists)
		require.NoError(t, s.Healthy())
		s.expectNoPing("f")
	})

	t.Run("a restore from a backup is noticed", func(t *testing.T) {
		// To the source, a server with a shorter history is its own one, restored.
		s, restored := newScene(t, rig.Shared(t)), newScene(t, cluster)
		s.create(kube.ConfigMaps.Kind, "history", "")
		for size := range restored.version() + 200 - s.version() {
			s.patch(kube.ConfigMaps.Kind, "history", fmt.Sprintf(`{"data":{"size":"%d"}}`, size))
		}
		s.limits.Watch = time.Second
		s.subscribe("f", restored.watchOf(kube.ConfigMaps.Kind, adds))
		s.start()

		s.tap.redirect(t, cluster.Config)
		s.expect("f", "sweep")
		require.Equal(t, 1, s.logged("restored from a backup"))
		restored.create(kube.ConfigMaps.Kind, "new", "")
		s.expect("f", "add ConfigMap "+restored.id+"/new")
	})

	t.Run("a proxy that cuts idle connections is no failure", func(t *testing.T) {
		s := newScene(t, cluster)
		proxy := newIdleProxy(t, cluster.Config, 1500*time.Millisecond)
		s.connectAs(proxy.config)
		s.limits.Stall = 3 * time.Second
		s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
		s.start()

		// These take longer than a stall.
		s.awaitCalls(3, isWatch)
		s.until("the source is healthy", func() bool { return s.Healthy() == nil })
		watches := s.tap.seen(isWatch)
		seconds, err := strconv.Atoi(watches[len(watches)-1].query.Get("timeoutSeconds"))
		require.NoError(t, err)
		require.Less(t, seconds, 60, "a watch must be short to get its bookmark before the cut")
		s.expectNoPing("f")

		proxy.deaf.Store(true)
		s.until("the source is unhealthy", func() bool { return s.Healthy() != nil })
	})

	t.Run("expiry costs each function one ping", func(t *testing.T) {
		s := newScene(t, cluster)
		s.limits.Calm = 2 * time.Second
		s.create(kube.Nodes.Kind, "a", "")
		s.create(kube.Nodes.Kind, "b", "")
		configMaps := s.watchOf(kube.ConfigMaps.Kind, adds)
		s.subscribe("f", configMaps, s.watchOf(kube.Nodes.Kind, everything, ready), s.watchOf(kube.Pods.Kind, adds))
		s.subscribe("g", configMaps)
		s.start()

		// A new server's cache reaches back no further than its start, which this
		// write puts after every version that the source has.
		s.EnsureNamespace(t, s.id+"-later")
		s.tap.disturb(anyCall, nil)
		require.NoError(t, s.RestartAPIServer(t.Context()))
		s.heartbeat("a", "False", 1)
		s.createPod("missed", "n1")
		s.create(kube.ConfigMaps.Kind, "missed", "")
		s.tap.disturb(nil, nil)
		s.expect("f", "sweep")
		s.expect("g", "sweep")
		require.Equal(t, 3, s.logged("has expired"))

		s.heartbeat("a", "False", 2)
		s.heartbeat("b", "False", 2)
		s.expect("f", "update Node b")
		s.expectNoPing("f", "g")
	})
}

func TestThePingWaitsForEveryWatchOfItsFunction(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.PingWait = time.Hour
	configMaps := s.watchOf(kube.ConfigMaps.Kind, adds)
	s.subscribe("waits", configMaps, s.watchOf(kube.Nodes.Kind, adds))
	s.subscribe("free", configMaps)
	s.tap.disturb(callsFor("nodes"), nil)
	s.launch()

	s.expect("free", "sweep")
	s.create(kube.ConfigMaps.Kind, "a", "")
	s.expect("free", "add ConfigMap a")
	s.expect("waits", "add ConfigMap a")
	require.False(t, s.hasStarted())

	s.tap.disturb(nil, nil)
	s.expect("waits", "sweep")
	require.True(t, s.hasStarted())
	s.expectNoPing("waits", "free")
}

func TestAWatchThatKeepsFailingDoesNotWithholdThePing(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.PingWait = 50 * time.Millisecond
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds), s.watchOf(kube.Nodes.Kind, adds))
	s.tap.disturb(callsFor("nodes"), nil)
	s.launch()

	s.expect("f", "sweep")
	s.awaitCalls(3, callsFor("nodes"))
	require.Equal(t, 1, s.logged("the watch failed"))
	s.tap.disturb(nil, nil)
	s.expect("f", "sweep")
}

func TestACRDMayComeAndGo(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := s.customKind("Widget")
	configMaps := s.watchOf(kube.ConfigMaps.Kind, adds)
	s.subscribe("f", s.watchOf(kind, adds, "spec"), configMaps)
	s.subscribe("unconcerned", configMaps)
	s.start()
	crds := s.Dynamic(kube.Kind{Group: "apiextensions.k8s.io", Version: "v1", Plural: "customresourcedefinitions"}, "")

	for round := 1; round <= 2; round++ {
		s.until("the kind is found missing", func() bool { return s.logged("not installed") >= round })
		s.awaitCalls(3, callsFor("widgets"))
		require.Equal(t, round, s.logged("not installed"))
		require.NoError(t, s.Healthy())

		require.NoError(t, s.Applier.Apply(t.Context(), standin.CRD(kind)))
		s.expect("f", "sweep")
		s.create(kind, "w", "")
		s.expect("f", "add Widget w")
		require.NoError(t, crds.Delete(t.Context(), kind.String(), metav1.DeleteOptions{}))
	}
	s.expectNoPing("f", "unconcerned")
}

func TestAForbiddenKindStopsNothingElse(t *testing.T) {
	for name, verbs := range map[string][]string{"list is forbidden": {"get"}, "only watch is forbidden": {"list"}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, rig.Shared(t))
			s.limits.Stall = 2 * time.Second
			s.limits.Watch = time.Second
			pods, configMaps := s.watchOf(kube.Pods.Kind, adds), s.watchOf(kube.ConfigMaps.Kind, adds)
			pods.Namespaces, configMaps.Namespaces = []string{s.id}, []string{s.id}
			grant := func(podVerbs []string) {
				documents, err := manifests.YAML(manifests.Account{Component: s.id, Namespace: s.id, Name: s.id, Permissions: []function.Permission{
					{Kind: pods.Kind, Verbs: podVerbs, Namespace: s.id},
					{Kind: configMaps.Kind, Verbs: listAndWatch, Namespace: s.id},
				}}.Objects())
				require.NoError(t, err)
				require.NoError(t, s.Applier.Apply(t.Context(), documents))
			}
			grant(verbs)
			account, err := s.Applier.As(t.Context(), s.id, s.id)
			require.NoError(t, err)
			s.until("the role is in force", func() bool {
				return kubeconfig.Probe(t.Context(), account, "/api/v1/namespaces/"+s.id+"/configmaps") == nil
			})
			s.connectAs(account)
			s.subscribe("f", pods, configMaps)
			s.start()

			// These take longer than a stall.
			s.awaitCalls(15, callsFor("pods"))
			s.until("the source is healthy", func() bool { return s.Healthy() == nil })
			require.Equal(t, 1, s.logged("the kind is forbidden"))
			s.expectNoPing("f")

			grant(listAndWatch)
			s.expect("f", "sweep")
			s.createPod("web", "n1")
			s.expect("f", "add Pod web")
		})
	}
}

func TestASelectorThatTheServerRejectsStopsNothingElse(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	rejected := function.Watch{Kind: kube.Pods.Kind, FieldSelector: "spec.colour=red", Fields: []string{"spec"}}
	s.subscribe("f", rejected, s.watchOf(kube.ConfigMaps.Kind, adds))
	s.start()

	require.Equal(t, 1, s.logged("field label not supported: spec.colour"))
	s.expectNoPing("f")
}

func TestAStalledWatchIsRestartedAndFailsHealth(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Watch, s.limits.Stall = time.Second, 2*time.Second
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.tap.disturb(nil, isWatch)
	s.start()

	s.create(kube.ConfigMaps.Kind, "unheard", "")
	s.awaitCalls(1, isWatch)
	require.ErrorContains(t, s.Healthy(), "the watch of configmaps")
	require.Equal(t, 1, s.logged("has stalled"))

	s.tap.disturb(nil, nil)
	s.expect("f", "add ConfigMap unheard")
	s.until("the source is healthy", func() bool { return s.Healthy() == nil })
	s.expectNoPing("f")
}

func TestAStalledListIsRestarted(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Watch, s.limits.Stall = time.Second, 2*time.Second
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.tap.disturb(nil, isList)
	s.launch()

	s.until("the source is unhealthy", func() bool { return s.Healthy() != nil })
	require.False(t, s.hasStarted())
	s.tap.disturb(nil, nil)
	s.expect("f", "sweep")
}
