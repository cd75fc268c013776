package sleeper

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/relay"
	"lull.dev/lull/sources"
)

// webhookCall is the hint of a wake that a call to a webhook has caused.
var webhookCall = sources.Hint{ID: "a call to a webhook"}

// maxCallers bounds the relay's open requests. It is as many as a relay holds.
const maxCallers = 1024

// door admits the relay's connections to a wake's webhooks.
type door struct {
	mu sync.Mutex
	// open has the Services that are served, and shut is closed when they no longer are.
	open map[string]bool
	shut chan struct{}
	// holder is the address of another pod, which serves them while it keeps the lock.
	holder string
	// callers counts the relay's open requests, and admitted those of them that have been given this pod's address. last is when one
	// ended.
	callers, admitted int
	last              time.Time
}

// serveCall answers a request to [relay.WakePath]. Like the webhook's own Service, it asks for no credentials.
func (s *sleeper) serveCall(response http.ResponseWriter, request *http.Request) {
	const cause = "the operator is not running here"
	w, heard := s.enter(webhookCall)
	if !heard || !w.door.arrive() {
		http.Error(response, cause, http.StatusServiceUnavailable)
		return
	}
	defer w.door.leave()
	say := func(line string) {
		_, _ = fmt.Fprintln(response, line) // A relay that has gone ends the request.
		_ = http.NewResponseController(response).Flush()
	}
	// wait reports whether signal or tick came before the wake, the request or its time had ended.
	limit := time.After(holdRequest)
	wait := func(signal <-chan struct{}, tick <-chan time.Time) bool {
		select {
		case <-signal:
			return true
		case <-tick:
			return true
		case <-w.done:
		case <-limit:
		case <-request.Context().Done():
		}
		return false
	}
	for {
		shut, holder := w.door.admit(request.URL.Query().Get("service"))
		switch {
		case shut != nil:
			defer w.door.dismiss()
			say(s.podIP())
			if wait(shut, nil) {
				say(relay.CloseLine)
				wait(nil, nil)
			}
			return
		case holder != "":
			say(holder + "\n" + relay.CloseLine)
			return
		case !wait(nil, time.After(startTick)):
			http.Error(response, cause, http.StatusServiceUnavailable)
			return
		}
	}
}

// ownAddress is the address from which this pod reaches the API server. Knative offers status.podIP only behind a feature flag.
func ownAddress(config *rest.Config) string {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return ""
	}
	conn, err := net.Dial("udp", net.JoinHostPort(server.Hostname(), "443")) //nolint:noctx // It sends nothing.
	if err != nil {
		return ""
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP.String()
}

func (d *door) arrive() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.callers >= maxCallers {
		return false
	}
	d.callers++
	return true
}

func (d *door) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.callers--
	d.last = time.Now()
}

// admit lets a caller in if the Service is served here, and gives a channel that is closed when it must leave. The caller must
// then call dismiss. Otherwise admit gives the address of the pod that holds the lock, if it knows that.
func (d *door) admit(service string) (shut <-chan struct{}, holder string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.open[service] {
		return nil, d.holder
	}
	d.admitted++
	return d.shut, ""
}

func (d *door) dismiss() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.admitted--
}

func (d *door) referTo(holder string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holder = holder
}

func (d *door) isOpen(service string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open[service]
}

func (d *door) openTo(service string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		d.open, d.shut = map[string]bool{}, make(chan struct{})
	}
	d.open[service] = true
}

// used is when a connection was last open.
func (d *door) used() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.callers > 0 {
		return time.Now()
	}
	return d.last
}

// close admits no more callers, and asks the relay to close its connections. It reports whether all of them have gone.
func (d *door) close() (empty bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open != nil {
		close(d.shut)
	}
	d.open = nil
	return d.admitted == 0
}
