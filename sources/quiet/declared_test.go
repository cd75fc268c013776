package quiet_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func newDeclaredScene(t *testing.T) *scene {
	s := newScene(t, rig.Shared(t))
	s.options.Namespace, s.options.Declared = s.id, true
	return s
}

func declared(name string, watches ...function.Watch) declaration.Declaration {
	return declaration.Declaration{Name: name, Mode: kube.Apply, Source: declaration.Quiet, SweepEvery: time.Hour, Watches: watches}
}

// declare applies a declaration, with each pair of old and new text replaced.
func (s *scene) declare(d declaration.Declaration, edits ...string) {
	s.Helper()
	configMap, err := d.ConfigMap(s.id)
	require.NoError(s, err)
	for key, text := range configMap.Data {
		configMap.Data[key] = strings.NewReplacer(edits...).Replace(text)
	}
	document, err := json.Marshal(configMap)
	require.NoError(s, err)
	require.NoError(s, s.Applier.Apply(s.Context(), document))
}

func TestFunctionsComeAndGoAndTheOthersMissNothing(t *testing.T) {
	s := newDeclaredScene(t)
	s.create(kube.Nodes.Kind, "a", "")
	s.heartbeat("a", "True", 0)
	nodes := s.watchOf(kube.Nodes.Kind, everything, ready)
	s.declare(declared("f", nodes))
	s.start()
	s.expect("f", "sweep")

	// The newcomer's list fails, so the shared watch is down while a node changes.
	s.tap.disturb(isSelectedList, nil)
	s.declare(declared("g", nodes))
	s.awaitCalls(1, isSelectedList)
	s.create(kube.Nodes.Kind, "b", "")
	s.tap.disturb(nil, nil)
	s.expect("f", "add Node b")
	s.expect("g", "sweep", "add Node b")
	require.Equal(t, 1, s.Streams())

	s.heartbeat("a", "True", 1)
	s.heartbeat("b", "False", 1)
	s.expect("f", "update Node b")
	s.expect("g", "update Node b")

	s.declare(declared("g", s.watchOf(kube.Pods.Kind, adds)))
	s.expect("g", "sweep")
	s.heartbeat("a", "False", 2)
	s.expect("f", "update Node a")
	s.createPod("web", "n1")
	s.expect("g", "add Pod web")

	s.remove(kube.ConfigMaps.Kind, declaration.ConfigMapName("g"), 0)
	s.until("g is gone, with its watch", func() bool { return !s.Serves("g") && s.Streams() == 1 })
	s.heartbeat("a", "True", 3)
	s.expect("f", "update Node a")
	require.False(t, s.OwesPing())
}

func TestANewcomerMayNeedMoreOfTheObjectsThanARunningWatchReads(t *testing.T) {
	s := newDeclaredScene(t)
	s.create(kube.Nodes.Kind, "a", "")
	s.declare(declared("f", s.watchOf(kube.Nodes.Kind, adds)))
	s.start()
	s.expect("f", "sweep")

	s.declare(declared("g", s.watchOf(kube.Nodes.Kind, nil, ready)))
	s.expect("g", "sweep")
	s.heartbeat("a", "False", 1)
	s.expect("g", "update Node a")
}

func TestABadDeclarationHarmsOnlyItself(t *testing.T) {
	s := newDeclaredScene(t)
	configMaps := s.watchOf(kube.ConfigMaps.Kind, adds)
	secrets := s.watchOf(kube.Secrets.Kind, adds)
	secrets.KeyFields = []string{"metadata.name"}
	s.connectAs(s.Account(t, slices.Concat(
		declaration.SourcePermissions(s.id),
		declaration.WatchPermissions([]function.Watch{configMaps, secrets, {Kind: kube.Nodes.Kind}}),
	)))
	s.limits.Stall, s.limits.Watch, s.limits.PingWait = 2*time.Second, time.Second, time.Second
	stock := declared("stock", configMaps)
	stock.Source = declaration.Stock
	s.declare(stock)
	s.declare(declared("f", configMaps))
	s.declare(declared("garbled", configMaps), "{", "<")
	s.declare(declared("newer", configMaps), `"version": 1`, `"version": 2`)
	s.declare(declared("thief", secrets), "metadata.name", "data.password")
	s.declare(declared("forbidden", s.watchOf(kube.Pods.Kind, adds)))
	s.declare(declared("broken", s.watchOf(kube.Nodes.Kind, adds)))
	s.tap.disturb(callsFor("nodes"), nil)
	s.start()
	s.expect("f", "sweep")
	s.expect("forbidden", "sweep")

	for _, name := range []string{"stock", "garbled", "newer", "thief"} {
		require.False(t, s.Serves(name), name)
	}
	require.Empty(t, s.tap.seen(callsFor("secrets")))
	for _, cause := range []string{"invalid character", "later release", "could hold data", "the kind is forbidden"} {
		require.Equal(t, 1, s.logged(cause), cause)
	}
	// These take longer than a stall.
	s.awaitCalls(15, callsFor("nodes"))
	s.until("the source is healthy", func() bool { return s.Healthy() == nil })

	s.declare(declared("garbled", configMaps))
	s.expect("garbled", "sweep")
	s.expectNoPing("f", "garbled")
}

func TestAChangedSettingGetsASweep(t *testing.T) {
	s := newDeclaredScene(t)
	d := declared("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.declare(d)
	s.start()
	s.expect("f", "sweep")

	d.Digest = "another"
	s.declare(d)
	s.expect("f", "sweep")
}

func TestARevisionIsAskedUntilItHasSweptAndHasReceiptsForItsEvents(t *testing.T) {
	s := newDeclaredScene(t)
	s.limits.Receipt = time.Hour
	d := declared("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	d.Revision = "new"
	s.declare(d)
	s.start()
	hints := s.take("f", 4)
	ping := hints[0]
	require.Equal(t, "sweep", ping.String())
	for _, hint := range hints[1:] {
		require.Equal(t, sources.Hint{ID: hint.ID, Function: "f", Quiet: true, Sweep: true, Timer: true, Revision: "new"}, hint)
	}

	stored, err := record.Read(t.Context(), s.Admin, s.id, "f")
	require.NoError(t, err)
	require.NoError(t, stored.Update(t.Context(), s.Admin, func(r *record.Record) { r.SweptBy = "new" }))
	s.until("what has no receipt is sent again", func() bool {
		return slices.ContainsFunc(s.take("f", 1), func(hint sources.Hint) bool { return hint.ID == ping.ID })
	})
	require.Equal(t, 1, s.Waiting())
	require.NoError(t, record.WriteReceipts(t.Context(), s.Admin, s.id, "f", []string{"another", ping.ID}))
	s.until("the receipt ends it", func() bool { return s.Waiting() == 0 })
}

func TestLullsOwnPodsCauseNoEvent(t *testing.T) {
	s, elsewhere := newScene(t, rig.Shared(t)), newScene(t, rig.Shared(t))
	s.options.Namespace = s.id
	s.subscribe("f", s.watchOf(kube.Pods.Kind, everything, "status.phase"), s.watchOf(kube.Deployments.Kind, adds))
	s.start()
	apply := func(namespace, name, label string) {
		const spec = "{containers: [{name: main, image: app}]}"
		metadata := fmt.Sprintf("{namespace: %s, name: %s, labels: {scene: %s, %s}}", namespace, name, s.id, label)
		require.NoError(t, s.Applier.Apply(t.Context(), fmt.Appendf(nil, `---
{apiVersion: v1, kind: Pod, metadata: %[1]s, spec: %[2]s}
---
{apiVersion: apps/v1, kind: Deployment, metadata: %[1]s,
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: %[2]s}}}`, metadata, spec)))
	}

	apply(s.id, "labelled", "app.kubernetes.io/part-of: lull")
	apply(elsewhere.id, "another-install", "app.kubernetes.io/part-of: lull")
	apply(s.id, "unlabelled", "serving.knative.dev/service: f")
	s.patch(kube.Pods.Kind, "labelled", `{"status":{"phase":"Succeeded"}}`, "status")
	s.remove(kube.Pods.Kind, "unlabelled", 0)
	apply(s.id, "neighbour", "serving.knative.dev/service: shop")
	apply(elsewhere.id, "namesake", "serving.knative.dev/service: f")
	s.expect("f", "add Pod neighbour", "add Deployment neighbour",
		"add Pod "+elsewhere.id+"/namesake", "add Deployment "+elsewhere.id+"/namesake")
}
