// Package activator does Knative's part for one function: it starts a pod for a
// request, and ends one that has had none for a while. The pod is a process.
package activator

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
	"slices"
	"sync"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/runtime/service"
)

// Activator is a sink for events.
type Activator struct {
	command, env []string
	output       *os.File
	window       time.Duration

	mu       sync.Mutex
	pod      *child.Process
	address  string
	inFlight int
	idle     *time.Timer
	closed   bool
	// gate is locked while requests are kept waiting.
	gate sync.RWMutex
}

// New keeps a pod for window after its last request, and gives it as long to end.
func New(command, env []string, output *os.File, window time.Duration) *Activator {
	a := &Activator{command: command, env: env, output: output, window: window}
	a.idle = time.AfterFunc(window, func() { a.ScaleToZero() })
	return a
}

func (a *Activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.gate.RLock()
	address, err := a.admit(r.Context())
	a.gate.RUnlock()
	defer a.release()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ServeHTTP(w, r)
}

// Delay keeps requests waiting until meanwhile returns, as a slow cold start would.
func (a *Activator) Delay(meanwhile func()) {
	a.gate.Lock()
	defer a.gate.Unlock()
	meanwhile()
}

func (a *Activator) admit(ctx context.Context) (address string, err error) {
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
	command.Env, command.Stdout, command.Stderr = append(slices.Clone(a.env), service.AddressVariable+"="+a.address), a.output, a.output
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
			return "", fmt.Errorf("the pod has ended: %s", command.ProcessState)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (a *Activator) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight--
	a.idle.Reset(a.window)
}

// Pod is nil at zero.
func (a *Activator) Pod() *child.Process {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pod
}

// ScaleToZero ends the pod at once unless it has a request, and reports whether there is none now.
func (a *Activator) ScaleToZero() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inFlight == 0 {
		a.stop()
	}
	return a.pod == nil
}

// Kill gives the pod no warning. rest ends its other processes, before a new one can start.
func (a *Activator) Kill(rest func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pod != nil {
		_ = a.pod.Kill() // It may have ended.
	}
	a.stop()
	rest()
}

// Close ends the pod, and refuses all later requests.
func (a *Activator) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.stop()
}

func (a *Activator) stop() {
	if a.pod != nil {
		a.pod.Stop(a.window)
		a.pod = nil
	}
}
