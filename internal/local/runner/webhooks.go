package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"lull.dev/lull/internal/host/bridge"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/relay"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

// serviceSuffix ends the host name by which a relay asks for a Knative Service.
const serviceSuffix = ".svc"

// callWebhooks leads the API server to an operator's webhooks, through a relay like the source's.
// The relay of an earlier call is closed once the new one is in place.
func (r *Runner) callWebhooks(ctx context.Context, fn config.Resolved) error {
	if stop := r.webhooks[fn.Name]; stop != nil {
		defer stop()
	}
	serving, stop := context.WithCancel(r.ctx)
	r.webhooks[fn.Name] = stop
	b, err := r.serveWebhooks(serving, fn)
	if err != nil {
		return err
	}
	for _, object := range fn.Release.Objects {
		leading := cmp.Or(b.Twin(object.Unstructured), b.Converting(object.Unstructured))
		if leading == nil {
			continue
		}
		if fn.Access() != kube.Apply {
			// In a cluster its Deployment would answer.
			delete(leading.Object, "webhooks")
		}
		if err := r.applier.ApplyAny(ctx, leading, ""); err != nil {
			return fmt.Errorf("%s: %w", object.Position, err)
		}
	}
	return nil
}

func (r *Runner) serveWebhooks(ctx context.Context, fn config.Resolved) (b bridge.Bridge, _ error) {
	var listeners [2]net.Listener
	for i := range listeners {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return b, err
		}
		listeners[i] = listener
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	dialer, relayed, bridged := new(net.Dialer), listeners[0], listeners[1]
	waker, err := relay.New(relay.Options{Config: r.Config, Log: r.logger(), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if pod, err := netip.ParseAddrPort(address); err == nil {
			return r.route(fn.Name).dial(pod.Port())
		}
		return dialer.DialContext(ctx, network, strings.TrimPrefix(r.URL, "http://"))
	}})
	if err != nil {
		return b, err
	}
	waker.Declare([]relay.Operator{{Operator: *fn.Hosted, Function: fn.Name, Runs: true}})
	r.running.Go(func() { waker.Serve(ctx, relayed) })
	b = bridge.Bridge{Operator: *fn.Hosted, Address: bridged.Addr().String(), Certificate: r.gateway.certificate, Key: r.gateway.key}
	return b, b.Serve(ctx, bridged, func(ctx context.Context, _ declaration.Webhook) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", relayed.Addr().String())
	})
}

// byHost serves a relay's request, which names a Service by its host, as one to that Service's path.
func byHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if name, _, _ := strings.Cut(request.Host, "."); strings.HasSuffix(request.Host, serviceSuffix) && request.URL.Path == relay.WakePath {
			request.URL.Path = "/" + name + request.URL.Path
		}
		next.ServeHTTP(w, request)
	})
}

// dial reaches a port of the revision in which the operator runs. All sandboxes have the same address.
func (rt *route) dial(port uint16) (net.Conn, error) {
	for _, revision := range slices.Backward(rt.all()) {
		revision.mu.Lock()
		running := revision.process
		revision.mu.Unlock()
		if running == nil {
			continue
		}
		if conn, err := running.dial(port); err == nil {
			return conn, nil
		}
	}
	return nil, errors.New("the operator does not listen")
}
