package intercept

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/adapter/apicall"
)

type transport struct {
	interceptor *Interceptor
	next        http.RoundTripper
}

// WrappedRoundTripper lets client-go find the connection beneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// interceptedKey marks a call, in case one client was wrapped twice.
type interceptedKey struct{}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Value(interceptedKey{}) != nil {
		return t.next.RoundTrip(request)
	}
	call := t.interceptor.API.Parse(request, t.next)
	if err := call.ReadBody(); err != nil {
		return nil, err
	}
	if call.IsWatch() && call.Param("allowWatchBookmarks") == "true" {
		if err := t.interceptor.host.Informer(call.GroupResource().String()); err != nil {
			return call.Fail(apierrors.NewForbidden(call.GroupResource(), "", err))
		}
	}
	session, err := t.sessionFor(ctx, call)
	if err != nil {
		return nil, err
	}
	// A session that only finds keys reports nothing, and may read every Secret.
	hasSecrets := call.IsSecret() && session.Account != nil && !call.IsWatch()
	if hasSecrets {
		session.learn(call, call.Body)
	}
	ctx, cancel := session.limit(context.WithValue(ctx, interceptedKey{}, true))
	call.Request = request.WithContext(ctx)
	response, err := t.serve(session, call)
	if err == nil && hasSecrets {
		err = session.learnFromAnswer(call, response)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	// The body of an upgraded connection is also written to, so it stays as it is.
	if response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = &countedBody{ReadCloser: response.Body, session: session, counts: call.IsRead() && call.Resource != "", done: cancel}
	}
	return response, nil
}

var errAfterDryRun = errors.New("a write outside any reconcile may come from a dry run, so none is sent until a real reconcile has run")

func (t *transport) sessionFor(ctx context.Context, call *apicall.Call) (*Session, error) {
	i := t.interceptor
	named := i.sessionOf(ctx)
	if named != nil && (call.IsRead() || named.Account != nil) {
		return named, nil
	}
	session, err := i.host.Outside(ctx, !call.IsRead())
	if err != nil {
		return nil, err
	}
	if named == nil && !call.IsRead() && session.Overlay == nil && i.lastHeldBack.Load() {
		return nil, errAfterDryRun
	}
	session.secrets = &i.outsideSecrets
	return session, nil
}

func (t *transport) serve(session *Session, call *apicall.Call) (*http.Response, error) {
	// The slot is not held while a body is read, since the reader may make calls of its own.
	if err := t.interceptor.slots.Acquire(call.Request.Context(), 1); err != nil {
		return nil, err
	}
	defer t.interceptor.slots.Release(1)
	if call.IsRead() {
		return session.read(call)
	}
	t.interceptor.managers.Store(call.FieldManager(), true)
	w := &writer{Call: call, session: session}
	opaque := call.Resource == "" || call.IsConnection()
	switch {
	case session.Overlay != nil && opaque:
		cause := fmt.Errorf("a plan cannot tell what %s %s would do, so it was not sent", call.Request.Method, call.Request.URL.Path)
		session.Note("%s", cause)
		return call.Fail(apierrors.NewForbidden(call.GroupResource(), call.Name, cause))
	case session.Overlay != nil && call.RecordsEvent():
		return w.holdEvent()
	case session.Overlay != nil:
		return w.hold()
	case session.ended() != nil:
		return nil, fmt.Errorf("the reconcile may no longer write: %w", session.ended())
	case opaque, call.RecordsEvent(), call.IsDryRun():
		return call.Forward()
	}
	return w.apply()
}

// countedBody adds what is read to its session's usage.
type countedBody struct {
	io.ReadCloser
	session *Session
	counts  bool
	done    func()
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.counts {
		b.session.readBytes.Add(int64(n))
	}
	return n, err
}

func (b *countedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
