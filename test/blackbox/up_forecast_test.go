package blackbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// heartbeats keeps the ready node v reporting until the test ends, and counts the reports.
func (s site) heartbeats() *atomic.Int64 {
	return s.keepPatching(kube.Nodes.Kind, "", "v", `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, "status")
}

// keepPatching puts a new time into a patch until the test ends, and counts the writes.
func (s site) keepPatching(kind kube.Kind, namespace, name, format string, subresource ...string) *atomic.Int64 {
	var beats atomic.Int64
	var beating sync.WaitGroup
	beating.Go(func() {
		wait.UntilWithContext(s.T.Context(), func(ctx context.Context) {
			at := time.Unix(1_800_000_000+beats.Load(), 0).UTC().Format(time.RFC3339)
			patch, objects := fmt.Appendf(nil, format, at), s.Dynamic(kind, namespace)
			_, err := objects.Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, subresource...)
			if err == nil {
				beats.Add(1)
			}
		}, 100*time.Millisecond)
	})
	s.T.Cleanup(beating.Wait)
	return &beats
}

// asWatcher is the path of a kubeconfig that may only read these kinds.
func (s site) asWatcher(kinds ...kube.Kind) string {
	var permissions []function.Permission
	for _, kind := range kinds {
		permissions = append(permissions, function.Permission{Kind: kind, Verbs: []string{"watch", "list", "get"}})
	}
	path := filepath.Join(s.T.TempDir(), "watcher")
	require.NoError(s.T, kubeconfig.Write(path, s.Account(s.T, permissions)))
	return path
}

// interruptedForecast stops a forecast of podstatus once stock sources have sent something.
func (s site) interruptedForecast(kubeconfigPath string) (quiet, stock forecast.Estimate) {
	d := s.Start("forecast", "podstatus", "--for", "10s", "-o", "json", "--kubeconfig", kubeconfigPath)
	d.Await(`[1-9]\d* from stock sources`)
	require.NoError(s.T, d.Signal(os.Interrupt))
	<-d.Exited
	require.Zero(s.T, d.End())
	var result forecast.Forecast
	_, afterProgress, _ := strings.Cut(d.Output(), "{")
	require.NoError(s.T, json.Unmarshal([]byte("{"+afterProgress), &result))
	require.Equal(s.T, result.Seconds < 10, result.Interrupted)
	require.Contains(s.T, result.Caveat, "proves little")
	require.Len(s.T, result.Estimates, 2)
	return result.Estimates[0], result.Estimates[1]
}

func TestForecastTellsTheSourcesApartWithReadRightsAlone(t *testing.T) {
	s := newSharedSite(t, "True")
	s.heartbeats()
	quiet, stock := s.interruptedForecast(s.asWatcher(kube.Nodes.Kind, kube.Pods.Kind))
	require.Zero(t, quiet.Events)
	require.Greater(t, *quiet.AtZero, 95.0)
	require.Less(t, *stock.AtZero, 1.0)
	require.Equal(t, forecast.Cause{Change: "update Node", Events: stock.Events, Busiest: "Node v"}, stock.Causes[0])
}

func TestForecastNeverCountsWhatItCannotSeeAsSleep(t *testing.T) {
	s := newSharedSite(t, "True")
	s.heartbeats()
	onlyNodes := s.asWatcher(kube.Nodes.Kind)
	quiet, stock := s.interruptedForecast(onlyNodes)
	require.Equal(t, []string{"it is forbidden to list or watch pods"}, quiet.Unseen)
	require.Nil(t, quiet.AtZero)
	require.Nil(t, quiet.AtMost)
	require.Nil(t, stock.AtZero)
	require.Less(t, *stock.AtMost, 1.0)

	s.Stdin = "functions: {nodepodprobe: {}}"
	result := s.Run("forecast", "-f", "-", "--for", "1s").Exits(0, "does not serve nodepodprobes.apps.kruise.io")
	require.Regexp(t, `nodepodprobe +quiet +unknown`, result.Stdout)
	require.NotContains(t, result.Stdout, "Watched for")
}

func TestForecastRefusesBadInputAtOnce(t *testing.T) {
	cli := lulltest.CLI{T: t}
	cli.Run("forecast", "--for", "0s").Exits(2, "--for", "1s to 168h")
	cli.Run("forecast", "--for", "-1m").Exits(2, "--for")
	cli.Run("forecast", "podstats").Exits(2, "podstats")
}

func TestForecastDoesNotTakeAnOutageForSleep_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	d := s.Start("forecast", "podstatus", "--for", "1h")
	d.Await("Watched for")
	s.Stop()
	require.Zero(t, d.End())
	require.Regexp(t, `podstatus +quiet +unknown`, d.Output())
}

func TestForecastTriesAKindOnceForAllFunctions(t *testing.T) {
	s := newSharedSite(t, "True")
	var tries atomic.Int64
	counted := rest.CopyConfig(s.Config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			// The sources' own watches ask for bookmarks.
			if query := r.URL.Query(); query.Has("watch") && !query.Has("allowWatchBookmarks") {
				tries.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	var fifty []config.Resolved
	for i := range 50 {
		fifty = append(fifty, config.Resolved{Name: fmt.Sprint("f", i), Options: config.DefaultOptions(), Spec: specOf("podstatus")})
	}
	result, err := forecast.Sample(t.Context(), forecast.Options{
		Config: counted, For: time.Second, Progress: func(forecast.Status) {},
		Functions: map[string][]config.Resolved{config.QuietSource: fifty, config.StockSource: fifty},
	})
	require.NoError(t, err)
	require.Len(t, result.Estimates, 100)
	require.EqualValues(t, 2, tries.Load(), "one for nodes, and one for pods")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
