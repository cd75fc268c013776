package kube

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/wire"
)

// A page is read one object at a time, while it holds one of the cluster's
// slots. So whatever the size of pages, and however many invocations list at
// once, a process holds at most one object and one window for each slot.

const (
	// receiveWindow is how far the server may send ahead of the reader.
	// HTTP/2's default in Go is 4 MiB for each call.
	receiveWindow = 256 << 10
	// smallPage is read before any visit, which frees its slot at once.
	smallPage = 64 << 10
	// slowVisit is when a visit loses its page's slot. It may be waiting for a
	// call of its own, which would otherwise never get one.
	slowVisit = time.Second
)

// streamPage visits the items of one page of a list.
func (c *Cluster) streamPage(ctx context.Context, kind Kind, request *rest.Request, visit func(wire.Object) error) (metav1.ListMeta, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return metav1.ListMeta{}, err
	}
	release := sync.OnceFunc(func() { c.slots.Release(1) })
	defer release()
	body, err := request.Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, explain(kind, err)
	}
	defer body.Close()
	head, err := io.ReadAll(io.LimitReader(body, smallPage))
	if err != nil {
		return metav1.ListMeta{}, err
	}
	if len(head) < smallPage {
		release()
		return wire.ReadList(bytes.NewReader(head), visit)
	}
	timer := time.AfterFunc(slowVisit, release)
	timer.Stop()
	meta, err := wire.ReadList(io.MultiReader(bytes.NewReader(head), body), func(item wire.Object) error {
		timer.Reset(slowVisit)
		defer timer.Stop()
		return visit(item)
	})
	if err != nil {
		return meta, err
	}
	// Closing an unfinished body would cost an HTTP/1 connection.
	_, err = io.Copy(io.Discard, body)
	return meta, err
}

// transportsMu guards the first use of a transport that clusters share.
var transportsMu sync.Mutex

// limitReceiveWindow sets receiveWindow, for which client-go has no option.
func limitReceiveWindow(config *rest.Config) {
	if config.Transport != nil || len(config.NextProtos) > 0 || os.Getenv("DISABLE_HTTP2") != "" {
		return
	}
	// client-go shares a transport between equal configurations. Spelling out
	// the default protocols keeps the one that is changed here from other users.
	config.NextProtos = []string{"h2", "http/1.1"}
	wrap := config.WrapTransport
	config.WrapTransport = func(base http.RoundTripper) http.RoundTripper {
		transportsMu.Lock()
		defer transportsMu.Unlock()
		if transport := innermost(base); transport != nil && transport.HTTP2 == nil {
			transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: receiveWindow}
		}
		return base
	}
	config.Wrap(wrap)
}

func innermost(roundTripper http.RoundTripper) *http.Transport {
	if wrapper, ok := roundTripper.(utilnet.RoundTripperWrapper); ok {
		return innermost(wrapper.WrappedRoundTripper())
	}
	transport, _ := roundTripper.(*http.Transport)
	return transport
}
