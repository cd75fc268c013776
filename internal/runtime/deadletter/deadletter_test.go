package deadletter_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/functions/nodepodprobe"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMain(m *testing.M) { rig.Main(m) }

type box struct {
	*rig.World
	store *deadletter.Store
}

func newBox(t *testing.T, data map[string]string) box { return newBoxOf(t, functions.All()[0], data) }

func newBoxOf(t *testing.T, fn *function.Function, data map[string]string) box {
	w := rig.NewWorld(t, fn, nil)
	rig.Create(w, kube.ConfigMaps, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: rig.Namespace, Name: deadletter.StoreName}, Data: data,
	})
	b := box{w, &deadletter.Store{Cluster: w.Admin, Namespace: rig.Namespace}}
	spec, err := nodepodprobe.Function.Configure(nil)
	require.NoError(t, err)
	b.declare(nodepodprobe.Function.Name, spec.Watches...)
	return b
}

func (b box) declare(name string, watches ...function.Watch) {
	configMap, err := declaration.Declaration{
		Name: name, Mode: kube.Apply, Source: declaration.Stock, SweepEvery: time.Hour, Watches: watches,
	}.ConfigMap(rig.Namespace)
	require.NoError(b, err)
	rig.Create(b.World, kube.ConfigMaps, configMap)
}

func (b box) fail(hint sources.Hint) error {
	hint.ID = "e1"
	e := hint.Event("test")
	e.SetExtension("knativeerrorcode", "503")
	e.SetExtension("knativeerrordata", base64.StdEncoding.EncodeToString([]byte("refused\n")))
	_, err := deadletter.Sink(b.store)(b.Context(), receiver.Delivery{Event: &e, Hint: hint})
	return err
}

func (b box) read() deadletter.Contents {
	contents, err := b.store.Read(b.Context())
	require.NoError(b, err)
	return contents
}

func podEnded(name string) sources.Hint {
	return sources.Hint{
		Function: "nodepodprobe", Action: function.Delete, Object: kube.Pods.Ref("shop", name),
		Body: []byte(`{"spec":{"containers":[{"env":[{"name":"A","value":"hunter2"}]}],"nodeName":"n1"}}`),
	}
}

func nodeChanged(name string) sources.Hint {
	return sources.Hint{Function: "podstatus", Action: function.Update, Object: kube.Nodes.Ref("", name)}
}

func TestStoredFormat(t *testing.T) {
	text, err := os.ReadFile("testdata/store-v1.json")
	require.NoError(t, err)
	var golden map[string]string
	require.NoError(t, json.Unmarshal(text, &golden))
	b := newBox(t, golden)
	stored := b.read()
	require.Equal(t, 2, stored.Overflowed)
	require.Len(t, stored.Letters, 2)
	require.JSONEq(t, `{"spec":{"nodeName":"n1"}}`, string(stored.Letters[0].Hint().Body))
	require.Equal(t, sources.Hint{Function: "podstatus", Sweep: true}, stored.Letters[1].Hint())

	// The same failures today must land on the same entries, in the same form.
	require.NoError(t, b.store.Remove(t.Context(), stored.Letters...))
	require.NoError(t, b.fail(podEnded("web")))
	require.NoError(t, b.fail(sources.Hint{Function: "podstatus", Sweep: true}))
	for _, letter := range b.read().Letters {
		letter.Time = stored.Letters[0].Time
		if letter.Object == nil {
			letter.Time = stored.Letters[1].Time
		}
		require.NoError(t, b.store.Remove(t.Context(), letter))
		require.NoError(t, b.store.Add(t.Context(), letter))
	}
	require.Equal(t, golden, rig.Get(b.World, kube.ConfigMaps, rig.Namespace, deadletter.StoreName).Data)
}

func TestOneEntryPerKeyAndNoObject(t *testing.T) {
	b := newBox(t, nil)
	require.NoError(t, b.fail(podEnded("web-1")))
	require.NoError(t, b.fail(podEnded("web-2")))
	letters := b.read().Letters
	require.Len(t, letters, 1, "both pods give the key n1")
	require.Equal(t, 2, letters[0].Count)
	require.NotContains(t, fmt.Sprint(rig.Get(b.World, kube.ConfigMaps, rig.Namespace, deadletter.StoreName).Data), "hunter2")
}

func TestALetterThatFailedAgainSurvivesRemoval(t *testing.T) {
	b := newBox(t, nil)
	require.NoError(t, b.fail(nodeChanged("n1")))
	listed := b.read().Letters
	require.NoError(t, b.fail(nodeChanged("n1")))
	require.NoError(t, b.store.Remove(t.Context(), listed...))
	require.Len(t, b.read().Letters, 1)
}

func TestAFullStoreCountsWhatOverflows(t *testing.T) {
	data := map[string]string{}
	for i := range deadletter.MaxLetters - 1 {
		data[fmt.Sprint("letter.", i)] = "{}"
	}
	b := newBox(t, data)
	for _, node := range []string{"fits", "too-many", "also-too-many", "fits"} {
		require.NoError(t, b.fail(nodeChanged(node)))
	}
	require.Len(t, b.read().Letters, deadletter.MaxLetters)
	require.Equal(t, 2, b.read().Overflowed)
	require.NoError(t, b.store.ClearOverflow(t.Context(), 1))
	require.Equal(t, 1, b.read().Overflowed)
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	require.ErrorContains(t, newBox(t, map[string]string{"version": "2"}).fail(nodeChanged("n1")), "use the newer lull")
}
