package blackbox

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

// newGateway answers as Knative's does through a port-forward: for each Service
// of a namespace, by the Host header alone. It gives the Services that were reached.
func newGateway(t *testing.T, namespace string) (url string, reached func() []string) {
	services := make(chan string, 10)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		service, found := strings.CutSuffix(strings.TrimSuffix(r.Host, ".cluster.local"), "."+namespace+".svc")
		if !found {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		services <- service
		w.Header().Set(receiver.ServesHeader, service+"=apply")
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(gateway.Close)
	return gateway.URL, func() (names []string) {
		for len(services) > 0 {
			names = append(names, <-services)
		}
		return names
	}
}

func runPrinted(t *testing.T, printed lulltest.Result) {
	t.Helper()
	rig.Program(t, "curl")
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", "export no_proxy=127.0.0.1\n"+printed.Exits(0).Stdout).CombinedOutput()
	require.NoError(t, err, "%s%s", printed.Stdout, output)
}

func TestDeadLettersFindTheirFunctionsBehindAGateway_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	for _, kind := range knative.Kinds() {
		s.InstallCRD(t, kind)
	}
	s.install(teamA)
	s.install(teamB)
	s.addDeadLetter("podstatus")
	s.addDeadLetter("workloadguard")
	url, reached := newGateway(t, rig.Namespace)

	s.Run("replay", "--curl").Exits(0, "'http://127.0.0.1:8080/'", "'Host: podstatus.lull-system.svc'", "port-forward")
	runPrinted(t, s.Run("replay", "--curl", "--url", url))
	require.ElementsMatch(t, []string{"podstatus", "workloadguard"}, reached())
	s.Run("replay", "--url", url).Exits(0, "done, and removed")
	require.ElementsMatch(t, []string{"podstatus", "workloadguard"}, reached())
}

func TestEventsFindTheirFunctionBehindAGateway(t *testing.T) {
	cli := lulltest.CLI{T: t, Stdin: "namespace: platform\n" + teamA}
	url, reached := newGateway(t, "platform")
	saved := writeFile(t, cli.Run("event", "node", "v", "--function", "podstatus").Exits(0).Stdout)

	runPrinted(t, cli.Run("event", "pod", "web", "-n", "shop", "--function", "podstatus", "-f", "-", "--url", url, "--curl"))
	runPrinted(t, cli.Run("replay", saved, "-n", "platform", "--url", url, "--curl"))
	cli.Run("replay", saved, "-f", "-", "--url", url).Exits(0)
	cli.Env = []string{"LULL_NAMESPACE=platform"}
	cli.Run("event", "sweep", "--function", "podstatus", "--url", url).Exits(0)
	cli.Run("replay", writeFile(t, cli.Run("event", "sweep").Stdout), "--function", "podstatus", "--url", url).Exits(0)
	require.Equal(t, strings.Fields(strings.Repeat("podstatus ", 5)), reached())

	cli.Run("event", "sweep", "--function", "podstatus", "--url", url, "--host", "planner.platform.svc").Exits(2, "not among those served")
	require.Equal(t, []string{"planner"}, reached())
	named := cli.Run("replay", saved, "--curl", "--url", "http://planner.platform.svc").Exits(0)
	require.NotContains(t, named.Stdout, "Host:", "a URL that names a Service is meant")

	cli.Run("event", "sweep", "--curl").Exits(0, "pass --function")
	cli.Run("event", "sweep", "--url", url).Exits(2, "404", "pass --function")
	cli.Run("replay", saved, "-n", "other", "--url", url).Exits(2, "no Service answers to podstatus.other.svc")
	cli.Run("replay", saved, "-n", "a\r\nb", "--curl").Exits(2, "cannot be")
}
