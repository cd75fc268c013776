package blackbox

import (
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestSIGTERMLetsAnInvocationFinish(t *testing.T) {
	s := newSharedSite(t, "False")
	target, err := url.Parse(s.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(s.Config)
	require.NoError(t, err)
	patching, release := make(chan struct{}), make(chan struct{})
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/") {
			close(patching)
			<-release
		}
		proxy.ServeHTTP(w, r)
	}))
	defer gate.Close()
	gated := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(gated, &rest.Config{Host: gate.URL}))
	served, address := s.with("KUBECONFIG=" + gated).Serve("podstatus")

	to, err := sender.New(address)
	require.NoError(t, err)
	answered := make(chan error)
	go func() {
		_, err := to.Send(t.Context(), rig.Hint(function.Update, kube.Nodes.Kind, "", "v").Event("test"))
		answered <- err
	}()
	<-patching
	require.NoError(t, served.Signal(syscall.SIGTERM))
	rig.Eventually(t, "it takes no new connection", func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(address, "http://"))
		return err != nil || connection.Close() != nil
	})
	close(release)
	require.NoError(t, <-answered)
	<-served.Exited
	require.Zero(t, served.End())
	require.True(t, s.marked())
}

func TestTelemetryContinuesTheTraceAndIsFlushedOnExit(t *testing.T) {
	s := newSharedSite(t, "False")
	var pushed sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		pushed.Store(r.URL.Path, string(body))
	}))
	defer collector.Close()
	// With these delays, only the flush can deliver.
	served, address := s.with("OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL,
		"OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_METRIC_EXPORT_INTERVAL=3600000").Serve("podstatus")
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	e := sources.Hint{Sweep: true}.Event("test")
	e.SetExtension("traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	to, err := sender.New(address)
	require.NoError(t, err)
	_, err = to.Send(t.Context(), e)
	require.NoError(t, err)
	require.Zero(t, served.End())

	rawID, err := hex.DecodeString(traceID)
	require.NoError(t, err)
	for path, texts := range map[string][]string{
		"/v1/traces":  {string(rawID), "reconcile", "/api/v1/namespaces/default/pods/web"},
		"/v1/metrics": {"lull.invocation.duration", "lull.changes", "lull-podstatus"},
	} {
		body, _ := pushed.Load(path)
		for _, text := range texts {
			require.Contains(t, body, text, path)
		}
	}
}

func TestAuthenticationAdmitsOnlyItsOwnAndFailsClosed(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")
	up, address := s.up("authentication: {enabled: true, accounts: [default/operator]}\nmode: apply\nfunctions: {podstatus: {}}")
	up.Await("patched Pod default/web")

	const audience = "lull.dev/lull-system/podstatus"
	token := func(account, audience string) []string {
		s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: %s}}", account)
		config, err := s.Applier.As(t.Context(), "default", account, audience)
		require.NoError(t, err)
		return []string{"--token-file", writeFile(t, config.BearerToken+"\n")}
	}
	send := func(flags []string) lulltest.Result {
		return s.Run(append([]string{"event", "sweep", "--url", address + "/podstatus"}, flags...)...)
	}
	send(nil).Exits(2, "401")
	send([]string{"--token-file", writeFile(t, s.Config.BearerToken)}).Exits(2, "401")
	send(token("operator", "another-audience")).Exits(2, "401")
	send(token("stranger", audience)).Exits(2, "403", "default:stranger")
	send(token("operator", audience)).Exits(0)

	s.allowPodVerbs(`"get"`)
	send(token("operator", audience)).Exits(2, "503", "cannot check the sender")
}
