package command

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is a namespace, with the functions of the program that operates it.
type site struct {
	*rig.Cluster
	t                           *testing.T
	functions                   []*function.Function
	namespace, file, kubeconfig string
}

func newSite(t *testing.T, namespace string) *site {
	s := &site{Cluster: rig.Shared(t), t: t, namespace: namespace, file: filepath.Join(t.TempDir(), "lull.yaml")}
	s.kubeconfig = s.Kubeconfig
	for _, kind := range knative.Kinds() {
		s.Define(t, standin.CRD(kind))
	}
	return s
}

func (s *site) declare(name string) {
	s.functions = append(s.functions, function.Declare(name, "", func(struct{}) function.Spec {
		return function.Spec{
			Watches: []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
			Permissions: []function.Permission{
				{Kind: kube.Nodes.Kind, Verbs: []string{"list"}},
				{Kind: kube.ConfigMaps.Kind, Verbs: []string{"create"}, Namespace: "default"},
			},
			Reconcile: func(context.Context, *function.Pass, string) error { return nil },
			Sweep:     function.SweepAll(kube.Nodes.Kind, kube.Query{}),
		}
	}))
}

func (s *site) run(args ...string) (string, error) {
	var out strings.Builder
	root := Options{}.Root(s.functions, nil)
	root.SetOut(&out)
	root.SetErr(s.t.Output())
	root.SetArgs(args)
	err := root.ExecuteContext(s.t.Context())
	return out.String(), err
}

func (s *site) operate(command string) (string, error) {
	return s.run(append(strings.Fields(command), "--kubeconfig", s.kubeconfig, "-n", s.namespace)...)
}

// install writes the file and applies its manifests, except for objects of the skipped kinds.
func (s *site) install(mode string, skipped ...string) {
	text := fmt.Appendf(nil, "namespace: %s\nimage: example.com/lull:1\nsource: quiet\nmode: %s\nfunctions:\n", s.namespace, mode)
	for _, fn := range s.functions {
		text = fmt.Appendf(text, "  %s: {}\n", fn.Name)
	}
	require.NoError(s.t, os.WriteFile(s.file, text, 0o600))
	rendered, err := s.run("manifests", "-f", s.file)
	require.NoError(s.t, err)
	objects, err := apply.Parse([]byte(rendered))
	require.NoError(s.t, err)
	for _, object := range objects {
		if !slices.Contains(skipped, object.GetKind()) {
			document, err := object.MarshalJSON()
			require.NoError(s.t, err)
			require.NoError(s.t, s.Applier.Apply(s.t.Context(), document))
		}
	}
}

// meter counts calls. It holds each call about team-0 until the same call about team-1
// has come, which never happens if a command takes one function after another.
type meter struct {
	next http.Handler

	mu    sync.Mutex
	calls int
	seen  map[string]int
	// waited is the first call that was held in vain.
	waited string
}

func (s *site) meter() *meter {
	server, err := url.Parse(s.Config.Host)
	require.NoError(s.t, err)
	transport, err := rest.TransportFor(s.Config)
	require.NoError(s.t, err)
	m := &meter{seen: map[string]int{}, next: &httputil.ReverseProxy{Transport: transport, Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(server) }}}
	proxy := httptest.NewServer(m)
	s.t.Cleanup(proxy.Close)
	s.kubeconfig = filepath.Join(s.t.TempDir(), "kubeconfig")
	require.NoError(s.t, kubeconfig.Write(s.kubeconfig, &rest.Config{Host: proxy.URL}))
	return m
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := r.Method + " " + r.URL.Path
	other := strings.ReplaceAll(call, "team-0", "team-1")
	m.mu.Lock()
	m.calls++
	m.seen[call]++
	for deadline := time.Now().Add(time.Minute); m.seen[other] < m.seen[call] && m.waited == ""; {
		if time.Now().After(deadline) {
			m.waited = call
		}
		m.mu.Unlock()
		time.Sleep(time.Millisecond)
		m.mu.Lock()
	}
	m.mu.Unlock()
	m.next.ServeHTTP(w, r)
}

// take returns what has been measured since it was last called.
func (m *meter) take() (calls int, waited string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	calls, m.calls, m.seen = m.calls, 0, map[string]int{}
	return calls, m.waited
}

func TestEachFunctionCostsFewCallsAndWaitsForNoOther(t *testing.T) {
	s := newSite(t, "many")
	meter := s.meter()
	// Six calls read a function: its Lease, annex, declaration, Service, PingSource and Trigger.
	// Doctor adds a review of each of the 18 rights that are granted for this function alone.
	commands := []struct {
		line        string
		perFunction int
	}{
		{"status", 6}, {"history", 6}, {"replay --list", 6}, {"prune -f " + s.file, 6},
		{"doctor --wait 0", 6 + 18}, {"doctor --wait 0 -f " + s.file, 6 + 18},
		{"uninstall --dry-run", 6}, {"sweep -f " + s.file, 10}, {"pause all", 6}, {"resume all", 6},
	}
	measure := func(functions int) (calls []int) {
		for len(s.functions) < functions {
			s.declare(fmt.Sprint("team-", len(s.functions)))
		}
		s.install("apply")
		rig.Eventually(t, "the functions' rights are in force", func() bool {
			_, err := s.run("sweep", "-f", s.file, "--kubeconfig", s.Kubeconfig)
			return err == nil
		})
		for _, command := range commands {
			if _, err := s.operate(command.line); err != nil {
				// Nothing here makes Knative's objects ready.
				require.ErrorIs(t, err, errFound, command.line)
			}
			count, waited := meter.take()
			require.Empty(t, waited, "%s takes one function after another", command.line)
			calls = append(calls, count)
		}
		return calls
	}
	const few, more = 2, 5
	before, after := measure(few), measure(more)
	for i, command := range commands {
		assert.LessOrEqual(t, after[i]-before[i], (more-few)*command.perFunction, command.line)
	}
}
