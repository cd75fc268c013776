package proxy

import (
	"cmp"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/host/apicall"
)

// fallBack is how long an informer may take to list, once its streaming list has been turned down.
const fallBack = 500 * time.Millisecond

// pastOf gives the version for a selection's first list, or "".
func (p *Proxy) pastOf(call apicall.Call) string {
	p.mu.Lock()
	present := p.present
	p.mu.Unlock()
	if present {
		return ""
	}
	return p.options.Past(call.Selection())
}

// turnsDownStreamingList reports whether to refuse a streaming list, which cannot begin in the past. An informer then falls back
// on a plain list. A client that only retries is served after a short while.
func (p *Proxy) turnsDownStreamingList(call apicall.Call) bool {
	if call.Query.Get("sendInitialEvents") != "true" || p.pastOf(call) == "" {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once one informer has fallen back, the others will too. An operator may have several for one selection.
	selection := call.Selection()
	p.tried[selection] = cmp.Or(p.tried[selection], time.Now())
	return p.activity.InThePast || time.Since(p.tried[selection]) < fallBack
}

// inThePast is the transport for lists. It asks for an informer's first list at the version that [Options.Past] gives.
type inThePast struct {
	proxy *Proxy
	call  apicall.Call
	next  http.RoundTripper
}

func (t inThePast) RoundTrip(request *http.Request) (*http.Response, error) {
	// An informer's first list has resourceVersion 0, which means that any version will do.
	if t.call.Query.Get("resourceVersion") != "0" {
		return t.next.RoundTrip(request)
	}
	version := t.proxy.pastOf(t.call)
	if version == "" {
		return t.next.RoundTrip(request)
	}
	earlier, query := request.Clone(request.Context()), request.URL.Query()
	query.Set("resourceVersion", version)
	query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	earlier.URL.RawQuery = query.Encode()
	response, err := t.next.RoundTrip(earlier)
	if err != nil {
		return nil, err
	}
	// Most often the version has been compacted, and the wake is then a plain restart.
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		_ = response.Body.Close()
		return t.next.RoundTrip(request)
	}
	t.proxy.mu.Lock()
	defer t.proxy.mu.Unlock()
	t.proxy.activity.InThePast = true
	return response, nil
}
