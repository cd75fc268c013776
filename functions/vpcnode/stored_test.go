package vpcnode

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// stored is all that vpcnode leaves for its later versions to read.
type stored struct {
	Node, CNINode, Trunk, Leak map[string]string
	ClientToken                string
}

func TestStoredFormatsAreVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/stored-v1.json")
	require.NoError(t, err)
	var golden stored
	require.NoError(t, json.Unmarshal(data, &golden))

	w := suite.NewWorld(t)
	rig.Of(w).Clock.Set(time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("CET", 3600)))
	addN1(w)
	functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = []feature{sgpp, {Name: "Other", Value: "x"}} })
	w.Delete(cniNodes.Kind, "", "n1")
	event(w, "n1").Succeeded()
	leak := ec2Of(w).Put(branch(""))
	rig.Of(w).Clock.Set(time.Date(2026, 1, 2, 3, 15, 0, 0, time.UTC))
	w.Sweep().Succeeded()
	leaked, _ := ec2Of(w).Interface(leak)
	written := stored{
		Node: functiontest.Get(w, kube.Nodes, "", "n1").Annotations, CNINode: functiontest.Get(w, cniNodes, "", "n1").Annotations,
		Trunk: requireReady(w, "n1").Tags, Leak: leaked.Tags, ClientToken: ec2Of(w).Calls(createInterface)[0].Params.Get("ClientToken"),
	}
	require.Equal(t, golden, written)
}

func TestTheTimeOfAReplacementIsVersion1(t *testing.T) {
	golden, err := os.ReadFile("testdata/replaced-v1.json")
	require.NoError(t, err)
	w := suite.NewWorld(t)
	rig.Of(w).Clock.Set(time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("CET", 3600)))
	addN1(w)
	w.Remove(kube.Nodes.Kind, "", "n1")
	addNode(w, "n1", i2)
	event(w, "n1").Succeeded()
	written, err := json.Marshal(functiontest.Get(w, kube.Nodes, "", "n1").Annotations)
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(written))
}

func TestTheMemoIsVersion1(t *testing.T) {
	golden, err := os.ReadFile("testdata/memo-v1.json")
	require.NoError(t, err)
	w := suite.NewWorld(t)
	rig.Of(w).Clock.Set(time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("CET", 3600)))
	putMarked(w, branch(""), time.Hour)
	w.Sweep().Succeeded()
	require.JSONEq(t, string(golden), string(rig.Of(w).Record().Memo))
	require.Len(t, budgetAt(w.Now(), golden).Deletions, 1)
}

func TestALargeCapFitsTheMemo(t *testing.T) {
	const limit = 500
	now := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	b := &budget{}
	for n := range limit {
		require.Zero(t, b.reserve(fmt.Sprintf("eni-%017x", n), now, limit))
	}
	require.LessOrEqual(t, len(b.encode()), record.MaxMemoBytes)
	require.Equal(t, now.Add(capPeriod), budgetAt(now, b.encode()).reserve("eni-00000000", now, limit))
	require.Empty(t, budgetAt(now.Add(capPeriod), b.encode()).Deletions)
}
