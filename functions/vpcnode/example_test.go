package vpcnode

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestTheExamplePlansThenReapsThenProvisions(t *testing.T) {
	folder := filepath.Join(rig.Root(), "deploy", "examples", "vpcnode")
	file, err := config.Read(filepath.Join(folder, "lull.yaml"))
	require.NoError(t, err)
	install, err := file.Resolve([]*function.Function{Function}, nil, nil)
	require.NoError(t, err)
	objects, err := os.ReadFile(filepath.Join(folder, "eniconfig.yaml"))
	require.NoError(t, err)

	w := suite.NewWorld(t)
	maps.Copy(rig.Of(w).Settings, install.Selected[0].Variables)
	w.Apply(string(objects))
	ec2Of(w).AddSubnet("subnet-0b0000000000000b1", ec2sim.VPC, 10, "sg-0b0000000000000b1")
	addN1(w, labelled(eniConfigLabel, "pods-eu-west-1a"))
	ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: "z9.large"})
	young, old := putMarked(w, branch(""), 20*time.Minute), putMarked(w, branch(""), 40*time.Minute)

	rig.Of(w).Mode = install.Selected[0].Access()
	require.Contains(t, lines(w.Sweep().Succeeded().WroteNothing()), "would delete NetworkInterface "+old)
	rig.Of(w).Mode = kube.Apply
	w.Sweep().Succeeded().Wrote()
	requireFate(w, "gone", old)
	requireFate(w, "marked", young)
	w.Configure("VPCNODE_PROVISION", "true")
	w.Sweep().Succeeded()
	require.Equal(t, map[string]int64{podENICapacity: 12}, capacityOf(w, "n1"))
	trunk := trunksOn(w, i1)[0]
	require.Equal(t, placement{"subnet-0b0000000000000b1", []string{"sg-0b0000000000000b1"}}, placement{trunk.Subnet, trunk.Groups})
}
