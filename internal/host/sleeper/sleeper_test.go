package sleeper_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/sleeper"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

const name = "sites"

// operator has one reconcile, which lasts until the file "finish" exists. A test's own lines come before that.
const operator = `#!/bin/sh
# Zap Level to configure the verbosity of logging
cd "$(dirname "$0")"
report() { echo 'lull-report {"level":5,"msg":"'"$1"'","controller":"site","name":"a","reconcileID":"1"}'; }
%s
echo "$@" >arguments
report Reconciling
echo begun
until [ -e finish ]; do sleep 0.05; done
: >finished
report "Reconcile successful"
exec sleep 600`

// pod serves the operator, which is in its reconcile.
type pod struct {
	*testing.T
	*rig.Cluster
	namespace, dir string
	end            func()
	ended          chan struct{}
	begun          func()
}

func (p *pod) Write(text []byte) (int, error) {
	p.begun()
	return len(text), nil
}

func startPod(t *testing.T, firstLines string) *pod {
	t.Parallel()
	begun := make(chan struct{})
	ctx, end := context.WithCancel(t.Context())
	p := &pod{
		T: t, Cluster: rig.Shared(t), namespace: strings.ToLower(t.Name()), dir: t.TempDir(),
		end: end, ended: make(chan struct{}), begun: sync.OnceFunc(func() { close(begun) }),
	}
	p.EnsureNamespace(t, p.namespace)
	executable := filepath.Join(p.dir, "operator")
	require.NoError(t, os.WriteFile(executable, fmt.Appendf(nil, operator, firstLines), 0o700))
	address, err := child.FreeAddress()
	require.NoError(t, err)
	settings := service.Settings{
		Functions: name, Address: address, Namespace: p.namespace, Mode: kube.Apply, Concurrency: 4,
		Environment: map[string]string{"PATH": os.Getenv("PATH")},
	}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	go func() {
		defer close(p.ended)
		assert.NoError(t, sleeper.Serve(ctx, settings, rest.CopyConfig(p.Config), []string{executable}, log, p, io.Discard))
	}()
	t.Cleanup(func() {
		p.finish()
		<-p.ended
	})

	// The wake outlasts its request.
	rig.Eventually(t, "the reconcile has begun", func() bool {
		ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		request, err := cehttp.NewHTTPRequestFromEvent(ctx, "http://"+address, rig.Ping().Event("test"))
		require.NoError(t, err)
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
		select {
		case <-begun:
			return true
		default:
			return false
		}
	})
	return p
}

func (p *pod) finish() { require.NoError(p, os.WriteFile(filepath.Join(p.dir, "finish"), nil, 0o600)) }

func (p *pod) record() record.Stored {
	stored, err := record.Read(p.Context(), p.Admin, p.namespace, name)
	require.NoError(p, err)
	return stored
}

func TestAPodThatIsEndedFinishesItsReconcile(t *testing.T) {
	p := startPod(t, "")
	p.end()
	written := p.record().Lease.ResourceVersion
	rig.Eventually(t, "the lock is renewed or given up", func() bool { return p.record().Lease.ResourceVersion != written })
	p.finish()
	<-p.ended
	require.FileExists(t, filepath.Join(p.dir, "finished"))
	require.Nil(t, p.record().Lock)
	require.NotEmpty(t, p.record().Timers.Of(record.Awake).Key, "another pod takes over")
}

func TestAnOperatorWhoseOrdersCannotBeReadIsStopped(t *testing.T) {
	p := startPod(t, "")
	unreadable := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: declaration.ConfigMapName(name)}}
	_, err := kubernetes.NewForConfigOrDie(p.Config).CoreV1().ConfigMaps(p.namespace).Create(t.Context(), unreadable, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = p.record().Updated(t.Context(), p.Admin, func(r *record.Record) { r.Paused = time.Now().Format(time.RFC3339) })
	require.NoError(t, err)
	rig.Eventually(t, "it is stopped", func() bool { return p.record().Lock == nil })
}

func (p *pod) arguments() []string {
	text, err := os.ReadFile(filepath.Join(p.dir, "arguments"))
	require.NoError(p, err)
	return strings.Fields(string(text))
}

func TestAPanicDoesNotTurnReportsOff(t *testing.T) {
	p := startPod(t, `mkdir reported 2>&- && { report Reporting; exit 1; }
mkdir panicked 2>&- && { echo "panic: started with $*" >&2; exit 2; }`)
	require.Equal(t, []string{operatorlog.ReportFlag}, p.arguments())
}

func TestAnOperatorThatRefusesTheFlagRunsWithoutIt(t *testing.T) {
	p := startPod(t, `[ $# = 0 ] || { printf 'Error: unknown flag: %s\nUsage:\n  manager [flags]\n' "$1" >&2; exit 1; }
mkdir crashed 2>&- && { report Reporting; exit 1; }`)
	require.Empty(t, p.arguments())
}
