package vpcnode

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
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
	w.Clock.Set(time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("CET", 3600)))
	addN1(w)
	rig.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = []feature{sgpp, {Name: "Other", Value: "x"}} })
	w.Terminate(cniNodes.Kind, "", "n1")
	event(w, "n1").Succeeded()
	leak := ec2Of(w).Put(branch(""))
	w.Clock.Set(time.Date(2026, 1, 2, 3, 15, 0, 0, time.UTC))
	w.Sweep().Succeeded()
	leaked, _ := ec2Of(w).Interface(leak)
	written := stored{
		Node: rig.Get(w, kube.Nodes, "", "n1").Annotations, CNINode: rig.Get(w, cniNodes, "", "n1").Annotations,
		Trunk: requireReady(w, "n1").Tags, Leak: leaked.Tags, ClientToken: ec2Of(w).Calls(createInterface)[0].Params.Get("ClientToken"),
	}
	require.Equal(t, golden, written)
}
