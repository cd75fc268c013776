package blackbox

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestUpSimulatesEC2UnlessAsked_Long(t *testing.T) {
	t.Parallel()
	// This server is all that the shell's AWS variables lead to.
	var calls atomic.Int64
	account := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer account.Close()
	s := newSite(t, rig.NewCluster(t), "True").with(
		"AWS_ENDPOINT_URL_EC2="+account.URL, "AWS_ENDPOINT_URL="+account.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ACCESS_KEY_ID=DUMMY", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_PROFILE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	for _, kind := range standin.ForeignKinds(specOf("vpcnode")) {
		s.InstallCRD(t, kind)
	}
	file := func(more string) string {
		return "mode: apply\nfunctions: {vpcnode: {settings: {clusterName: c, vpcID: vpc-01234567, region: us-east-2, provision: true" + more + "}}}"
	}
	const node = `{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/os: linux, node.kubernetes.io/instance-type: m5.xlarge,
  vpc.amazonaws.com/has-trunk-attached: "true"}}, spec: {providerID: "aws:///us-east-2a/%s"}, status: {nodeInfo: {kubeletVersion: %q}}}`
	offered := func(name string) int64 {
		live, err := kube.Nodes.Get(t.Context(), s.Client(), "", name)
		require.NoError(t, err)
		return live.Status.Capacity.Name("vpc.amazonaws.com/pod-eni", "").Value()
	}

	s.apply(node, "real", "i-0000000a", "v1.34.0")
	up, _ := s.up(file(""), "--rollout", "1ms")
	s.apply(node, "made-up", "i-0000000b", "")
	rig.Eventually(t, "the node has its capacity", func() bool { return calls.Load() > 0 || offered("made-up") == 18 })
	require.Zero(t, calls.Load(), "the shell's account was called")
	up.Await("EC2 is simulated")
	up.Await("EC2 does not know instance i-0000000a")
	require.Zero(t, offered("real"), "a kubelet's node was given capacity that only the simulation has")
	require.Zero(t, up.End())

	for _, asked := range [][]string{{file(""), "--real", "ec2"}, {file(", ec2Endpoint: '" + account.URL + "'")}} {
		calls.Store(0)
		up, _ := s.up(asked[0], slices.Concat(asked[1:], []string{"--rollout", "1ms"})...)
		rig.Eventually(t, "the account is called", func() bool { return calls.Load() > 0 })
		require.Zero(t, up.End())
	}
	s.Run("up", "podstatus", "--real", "s3").Exits(2, "--real", "ec2")
}
