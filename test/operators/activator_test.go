package operators

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/test/lulltest"
)

// stableWindow is a tenth of the time for which Knative keeps a pod that has no request.
const stableWindow = 3 * time.Second

// activator does Knative's part: it starts a pod for a request, and ends one that has had none for a while.
type activator struct {
	command, env []string
	log          *os.File

	mu       sync.Mutex
	pod      *child.Process
	address  string
	inFlight int
	idle     *time.Timer
	closed   bool
	// gate is locked to keep requests waiting, as a slow cold start would.
	gate sync.RWMutex
}

func newActivator(t *testing.T, command, env []string) *activator {
	file, err := os.Create(filepath.Join(t.TempDir(), "pod.log"))
	require.NoError(t, err)
	a := &activator{command: command, env: env, log: file}
	a.idle = time.AfterFunc(stableWindow, func() { a.scaleToZero() })
	return a
}

func (a *activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.gate.RLock()
	a.gate.RUnlock() //nolint:staticcheck // It only waits.
	address, err := a.admit(r.Context())
	defer a.release()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ServeHTTP(w, r)
}

func (a *activator) admit(ctx context.Context) (address string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight++
	if a.closed {
		return "", net.ErrClosed
	}
	if a.pod != nil {
		return a.address, nil
	}
	if a.address, err = child.FreeAddress(); err != nil {
		return "", err
	}
	command := exec.Command(a.command[0], a.command[1:]...) //nolint:noctx // It outlives the request.
	command.Env, command.Stdout, command.Stderr = append(lulltest.Environment(a.env...), "LISTEN_ADDRESS="+a.address), a.log, a.log
	pod, err := child.Start(command)
	if err != nil {
		return "", err
	}
	for {
		if connection, err := new(net.Dialer).DialContext(context.WithoutCancel(ctx), "tcp", a.address); err == nil {
			a.pod = pod
			return a.address, connection.Close()
		}
		select {
		case <-pod.Exited:
			return "", fmt.Errorf("lull has exited: %s", command.ProcessState)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (a *activator) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight--
	a.idle.Reset(stableWindow)
}

// scaleToZero ends the pod unless it has a request, and reports whether there is none now.
func (a *activator) scaleToZero() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inFlight == 0 && a.pod != nil {
		a.pod.Stop(stableWindow)
		a.pod = nil
	}
	return a.pod == nil
}

// kill gives the pod no warning. rest ends its other processes before a new one can start.
func (a *activator) kill(rest func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pod != nil {
		_ = a.pod.Kill() // It may have ended.
		<-a.pod.Exited
		a.pod = nil
	}
	rest()
}

func (a *activator) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.pod != nil {
		a.pod.Stop(stableWindow)
		a.pod = nil
	}
}

// output is that of every pod so far.
func (a *activator) output() string {
	text, _ := os.ReadFile(a.log.Name()) // A test that needs it fails without.
	return string(text)
}
