// Package proxy stands between one run of an operator and its cluster. It passes
// everything on, and learns what the operator watches and writes.
//
// It changes one thing. An informer's first list is served at an earlier resourceVersion, and the changes since then follow on its
// watch. So handlers see real old objects and deletes, as if the operator had been running all along.
package proxy

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/apicall"
)

// Options configure a [Proxy].
type Options struct {
	// Config is the cluster, and the account for calls that bear the proxy's own token.
	Config *rest.Config
	// Began is a resourceVersion from just before the operator was started.
	Began string
	// Past gives the version at which to serve a selection's first list, or "" for the present.
	Past func(apicall.Selection) string
	// Matters reports whether a change to a resource counts as activity.
	Matters func(schema.GroupResource) bool
}

// Proxy serves on a loopback port of its own, until it is closed.
type Proxy struct {
	options Options
	stop    func()
	cluster *url.URL
	// transports are made on first use.
	transports map[route]func() (http.RoundTripper, error)

	address, token string
	certificate    []byte

	mu sync.Mutex
	// flowing is closed while changes are passed on, and replaced when they are held again.
	flowing chan struct{}
	// present means that the operator has been brought up to date, so that no list is served in the past.
	present bool
	// tried has when each selection's streaming list was first turned down.
	tried    map[apicall.Selection]time.Time
	streams  map[*stream]bool
	updated  map[string]bool
	activity Activity
	writes   []Write
}

// route chooses a transport: with lull's credentials or the caller's own, and over HTTP/1.1 for an upgrade, which HTTP/2 cannot
// do.
type route struct{ asLull, upgrades bool }

// Activity is what the operator has been doing.
type Activity struct {
	// Calls counts all requests. InFlight counts the unanswered ones, except open watches and leader election.
	Calls, InFlight int
	// LastCall is when such a request last ended. LastChange is when a watch last passed on a change that matters.
	LastCall, LastChange time.Time
	// InThePast means that some list was served as of an earlier version.
	InThePast bool
	Election  Election
}

// Start listens. Changes are held until [Proxy.Flow].
func Start(ctx context.Context, options Options) (*Proxy, error) {
	cluster, _, err := rest.DefaultServerUrlFor(options.Config)
	if err != nil {
		return nil, err
	}
	pair, certificate, err := newCertificate()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		options: options, cluster: cluster, transports: transportsOf(options.Config),
		address: listener.Addr().String(), token: rand.Text(), certificate: certificate,
		flowing: make(chan struct{}), tried: map[apicall.Selection]time.Time{}, streams: map[*stream]bool{}, updated: map[string]bool{},
	}
	p.stop = apicall.Serve(listener, pair, http.HandlerFunc(p.serve))
	return p, nil
}

func transportsOf(config *rest.Config) map[route]func() (http.RoundTripper, error) {
	transports := map[route]func() (http.RoundTripper, error){}
	for _, r := range []route{{false, false}, {false, true}, {true, false}, {true, true}} {
		transports[r] = sync.OnceValues(func() (http.RoundTripper, error) {
			c := rest.AnonymousClientConfig(config)
			if r.asLull {
				c = rest.CopyConfig(config)
			}
			if r.upgrades {
				c.NextProtos = []string{"http/1.1"}
			}
			c.DisableCompression = true
			return rest.TransportFor(c)
		})
	}
	return transports
}

// Config leads a client to the proxy.
func (p *Proxy) Config() *rest.Config {
	return &rest.Config{Host: "https://" + p.address, BearerToken: p.token, TLSClientConfig: rest.TLSClientConfig{CAData: p.certificate}}
}

// Close ends every call.
func (p *Proxy) Close() { p.stop() }

// Activity is a snapshot.
func (p *Proxy) Activity() Activity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity
}

func (p *Proxy) serve(w http.ResponseWriter, request *http.Request) {
	// Any other credential is the caller's own, for the API server to judge.
	asLull := apicall.Bears(request, p.token)
	if asLull {
		request.Header.Del("Authorization")
	}
	transport, err := p.transports[route{asLull, request.Header.Get("Upgrade") != ""}]()
	if err != nil {
		apicall.Fail(w, apierrors.NewInternalError(err))
		return
	}
	call, isResource := apicall.Parse(request)
	answered := p.begin(call)
	defer answered()
	forward := &httputil.ReverseProxy{
		Transport: transport, ErrorLog: apicall.Silent, BufferPool: buffers{},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.cluster)
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		// The connection is dropped, as if the server were unreachable. A status would pass for the server's own answer.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	switch {
	case !isResource, call.ReachesBeyond():
	case call.Watch && p.turnsDownStreamingList(call):
		apicall.Fail(w, apierrors.NewBadRequest("list first, and then watch"))
		return
	case call.Watch:
		request.Header.Del("Accept-Encoding")
		forward.ModifyResponse = func(response *http.Response) error {
			p.follow(call, response)
			answered()
			return nil
		}
	case call.Method == http.MethodGet && call.Name == "":
		forward.Transport = inThePast{p, call, transport}
	case call.Method != http.MethodGet:
		request.Header.Del("Accept-Encoding")
		forward.ModifyResponse = func(response *http.Response) error { return p.noteWrite(call, response) }
	}
	forward.ServeHTTP(w, request)
}

// begin counts a call. The function that it returns marks the call as answered, and may be called more than once.
func (p *Proxy) begin(call apicall.Call) (answered func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.Calls++
	if call.IsElection() && !call.Watch {
		p.activity.Election.noteCall(call)
		return func() {}
	}
	// An informer renews its watch every few minutes, which is no sign of work.
	if call.Watch && p.isWatched(call.Selection()) {
		return func() {}
	}
	p.activity.InFlight++
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.activity.InFlight--
		p.activity.LastCall = time.Now()
	})
}

// buffers spares each call an allocation that is larger than most answers.
type buffers struct{}

type buffer [32 << 10]byte

var pool = sync.Pool{New: func() any { return new(buffer) }}

func (buffers) Get() []byte  { return pool.Get().(*buffer)[:] }
func (buffers) Put(b []byte) { pool.Put((*buffer)(b)) }
