package nodepodprobe

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

func TestTheWatchedFieldsLeaveOutOnlyTheTimes(t *testing.T) {
	w := suite.NewWorld(t)
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	watched := func() (values [][]any) {
		npp, err := rig.Of(w).Dynamic(nodePodProbes.Kind, "").Get(t.Context(), "n1", metav1.GetOptions{})
		require.NoError(t, err)
		for _, field := range spec.Watches[0].Fields {
			path, err := fieldpath.Parse(field)
			require.NoError(t, err)
			values = append(values, path.Select(npp.Object))
		}
		return values
	}
	wakes := func(change func()) bool {
		setEntries(w, getPod(w, "p1"))
		reportP1(w, is("Succeeded"))
		before := watched()
		change()
		return !assert.ObjectsAreEqual(before, watched())
	}
	later, p2 := noon.Add(10*time.Minute), addPod(w, "p2")
	require.False(t, wakes(func() { reportP1(w, state{Name: "m#h", State: "Succeeded", Probed: later, Changed: later}) }))
	require.True(t, wakes(func() { reportP1(w, is("Failed")) }))
	require.True(t, wakes(func() { reportP1(w, state{Name: "m#h", State: "Succeeded", Message: "news"}) }))
	require.True(t, wakes(func() { reportP1(w, state{Name: "m#other", State: "Succeeded"}) }))
	require.True(t, wakes(func() { report(w, "n1", of(p2, is("Succeeded"))) }))
	require.True(t, wakes(func() { setEntries(w, p2) }))
}

func TestTheQuietSourceReportsEveryEndOfAPod(t *testing.T) {
	w := suite.NewWorld(t)
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	require.Equal(t, time.Hour, spec.Watches[2].Patience, "pods end all day, and must not wake the function each time")
	heard := listen(t, w)

	for name, end := range map[string]func(string){
		"succeeds": func(name string) {
			functiontest.EditStatus(w, kube.Pods, games, name, fixtures.InPhase(corev1.PodSucceeded))
		},
		"fails": func(name string) {
			functiontest.EditStatus(w, kube.Pods, games, name, fixtures.InPhase(corev1.PodFailed))
		},
		"terminates": func(name string) { w.Delete(kube.Pods.Kind, games, name) },
		"vanishes":   func(name string) { w.Remove(kube.Pods.Kind, games, name) },
	} {
		setEntries(w, addPod(w, name))
		end(name)
		var hint any
		rig.Eventually(t, "the source reports a pod that "+name, func() (reported bool) {
			hint, reported = heard.Load(kube.Pods.Ref(games, name))
			return reported
		})
		rig.Of(w).Deliver(hint.(sources.Hint)).Succeeded().Wrote(prunedN1)
	}
}

func TestTheQuietSourceReportsTheEndOfANodeThatHasBecomeVirtual(t *testing.T) {
	for name, end := range map[string]func(*functiontest.World){
		"terminates": func(w *functiontest.World) { holdOpen(w, kube.Nodes.Kind, "", "n1") },
		"vanishes":   func(w *functiontest.World) { w.Remove(kube.Nodes.Kind, "", "n1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			functiontest.Edit(w, kube.Nodes, "", "n1", func(node *corev1.Node) { node.Labels = virtual })
			heard := listen(t, w)
			end(w)
			var hint any
			rig.Eventually(t, "the source reports the node", func() (reported bool) {
				hint, reported = heard.Load(kube.Nodes.Ref("", "n1"))
				return reported
			})
			rig.Of(w).Deliver(hint.(sources.Hint)).Succeeded().Wrote("delete nodepodprobes n1")
		})
	}
}

// listen runs the quiet source with no patience, and keeps its hints by their object.
func listen(t *testing.T, w *functiontest.World) *sync.Map {
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	for i := range spec.Watches {
		spec.Watches[i].Patience = 0
	}
	var heard sync.Map
	source, err := quiet.New(quiet.Options{
		Config:        rig.Of(w).Config,
		Subscriptions: []quiet.Subscription{{Function: Function.Name, Watches: spec.Watches}},
		Send: func(_ context.Context, e event.Event) error {
			hint, err := sources.Parse(&e)
			heard.Store(hint.Object, hint)
			return err
		},
	})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { source.Run(t.Context()) })
	t.Cleanup(running.Wait)
	<-source.Started()
	return &heard
}
