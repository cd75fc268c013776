// Package relay lets the API server call the webhooks of an operator that sleeps. It runs in the
// source's pod, accepts each connection, wakes the operator, and passes the bytes on. It reads
// only the name in the TLS hello, and holds no key.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/stored/declaration"
)

const (
	// maxConnections are open at once, and maxPerService of them to one Service. More are closed.
	maxConnections = 1024
	maxPerService  = 256
	// maxWait is the longest that the API server waits for a webhook.
	maxWait = 30 * time.Second
	// lastCalls is how long the calls in progress may take once the relay is told to stop.
	lastCalls = 5 * time.Second
)

// Operator is a function that has webhooks.
type Operator struct {
	declaration.Operator
	Function string
	// Runs is false while it is paused or in plan mode. Only its Deployment answers then.
	Runs bool
}

// route is one Service of an operator's.
type route struct {
	Operator
	declaration.Webhook
}

func (r route) serverName() string { return r.Service + "." + r.Namespace + ".svc" }

// Options configure a [Relay].
type Options struct {
	Config *rest.Config
	Log    *slog.Logger
	// Dial reaches Knative Services and pods. It defaults to the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Relay serves the operators that it has been told of.
type Relay struct {
	Options
	api   *rest.RESTClient
	wakes *http.Client
	times times
	// changed is signalled when the routes are replaced.
	changed chan struct{}

	mu sync.Mutex
	// routes and open are by server name. open counts connections, and under "" all of them.
	routes map[string]route
	open   map[string]int
}

// New makes a relay, and calls nothing yet.
func New(options Options) (*Relay, error) {
	if options.Dial == nil {
		options.Dial = (&net.Dialer{Timeout: 2 * time.Second}).DialContext
	}
	config := rest.CopyConfig(options.Config)
	config.QPS, config.NegotiatedSerializer = -1, scheme.Codecs.WithoutConversion()
	api, err := rest.UnversionedRESTClientFor(config)
	return &Relay{
		Options: options, api: api, wakes: &http.Client{Transport: &http.Transport{DialContext: options.Dial}},
		times: defaultTimes, changed: make(chan struct{}, 1), open: map[string]int{},
	}, err
}

// Declare replaces the operators that are served. If two claim one Service, the first one that runs gets it.
func (r *Relay) Declare(operators []Operator) {
	routes := map[string]route{}
	for _, operator := range operators {
		for _, webhook := range operator.Webhooks {
			if each := (route{operator, webhook}); !routes[each.serverName()].Runs {
				routes[each.serverName()] = each
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes = routes
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Relay) allRoutes() []route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.routes))
}

// routeOf finds the route for a Service's name, which may have the cluster's domain.
func (r *Relay) routeOf(serverName string) (route, bool) {
	parts := strings.Split(serverName, ".")
	r.mu.Lock()
	defer r.mu.Unlock()
	found, known := r.routes[strings.Join(parts[:min(len(parts), 3)], ".")]
	return found, known
}

// Run serves on the pod's address, and leads the Services there. When ctx ends it goes on until another pod has taken its place.
func (r *Relay) Run(ctx context.Context, podIP string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(podIP, strconv.Itoa(declaration.RelayPort)))
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stop()
		r.advertise(ctx, podIP)
	}()
	r.Serve(serving, listener)
	return nil
}

// Serve passes connections on until ctx ends, and then lets their calls finish.
func (r *Relay) Serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var passing sync.WaitGroup
	for {
		caller, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			r.Log.ErrorContext(ctx, "cannot accept a call to a webhook", "error", err)
			time.Sleep(r.times.retry)
			continue
		}
		passing.Go(func() {
			defer caller.Close()
			if err := r.pass(lasting, caller, ctx.Done()); err != nil {
				r.Log.WarnContext(ctx, "a call to a webhook was not passed on", "error", redact.Clip(err.Error(), 400))
			}
		})
	}
	defer time.AfterFunc(lastCalls, cancel).Stop()
	passing.Wait()
}

// acquire counts one more open connection under a name, and fails at the limit.
func (r *Relay) acquire(name string, limit int) (release func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[name] >= limit {
		return nil, errors.New(strconv.Itoa(limit) + " connections are open already")
	}
	r.open[name]++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.open[name]--; r.open[name] == 0 {
			delete(r.open, name)
		}
	}, nil
}
