// Package receiver is the HTTP side of a function: it turns a request into a
// CloudEvent, and an outcome into the answer that makes a Broker do the right
// thing.
package receiver

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"golang.org/x/sync/semaphore"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/sources"
)

// Health routes. Neither calls anything.
const (
	ReadinessPath = "/health/readiness"
	LivenessPath  = "/health/liveness"
)

// ServesHeader is on the answer to every event that reached a function. It lists
// what is served, as in "a=apply,b=plan". A 204 alone does not tell a sender
// whether its event came to the right place.
const ServesHeader = "Lull-Serves"

// WatchedHeader goes with ServesHeader. It is "false" if no served function
// watches what the event names, and "true" otherwise.
const WatchedHeader = "Lull-Watched"

// NoteHeader goes with ServesHeader, and says why an answer is 204. It cannot be a body, which a Broker would take for a failure.
const NoteHeader = "Lull-Note"

// maxInFlight events are worked on at once. More get 429.
const maxInFlight = 64

// Delivery is one event that passed authentication.
type Delivery struct {
	Event  *event.Event
	Hint   sources.Hint
	DryRun bool
}

// Handler does the work. Its error is retryable unless it is function.Permanent.
type Handler func(context.Context, Delivery) ([]engine.Result, error)

// Options configure a receiver. Only Handle and Log are required.
type Options struct {
	Handle Handler
	Log    *slog.Logger
	// Serves is the value of ServesHeader.
	Serves string
	// Watches gives the value of WatchedHeader.
	Watches func(sources.Hint) bool
	// NotReady, if set, fails the readiness check and every event.
	NotReady error
	// Admit checks the sender's Authorization header. To refuse for good it
	// returns a [Refusal].
	Admit func(ctx context.Context, authorization string) error
	// Open means that anyone on the network can send, so no reply holds a value.
	Open bool
	// Timeout, if it is longer, replaces the usual deadline of an invocation.
	Timeout time.Duration
	// Observe wraps each invocation, for tracing.
	Observe func(context.Context, http.Header, Delivery, Handler) ([]engine.Result, error)
}

type receiver struct {
	Options
	inFlight, bodyBytes *semaphore.Weighted
}

// New makes the handler that `lull serve` and the root package both serve.
func New(options Options) http.Handler {
	return &receiver{Options: options, inFlight: semaphore.NewWeighted(maxInFlight), bodyBytes: semaphore.NewWeighted(maxBodyBytesInFlight)}
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == ReadinessPath && rc.NotReady != nil:
		answerError(w, rc.NotReady)
	case r.URL.Path == ReadinessPath, r.URL.Path == LivenessPath:
		_, _ = fmt.Fprintln(w, "ok") // The prober has gone.
	default:
		rc.invoke(w, r)
	}
}

func (rc *receiver) invoke(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	// A sender that hangs up cancels nothing: the repair is still wanted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), max(rc.Timeout, engine.DefaultTimeout))
	defer cancel()
	var delivery Delivery
	var results []engine.Result
	err := failure.Recover(func() (err error) {
		body := &meteredBody{budget: rc.bodyBytes}
		defer body.release()
		if err := rc.check(ctx, w, r); err != nil {
			return err
		}
		delivery, err = decode(ctx, w, r, body)
		if err != nil {
			return err
		}
		if rc.Serves != "" {
			w.Header().Set(ServesHeader, rc.Serves)
		}
		if rc.Watches != nil {
			w.Header().Set(WatchedHeader, strconv.FormatBool(rc.Watches(delivery.Hint)))
		}
		results, err = rc.handle(ctx, r.Header, delivery)
		return err
	})
	status := rc.answer(ctx, w, r.Header, delivery, results, err)
	logInvocation(ctx, rc.Log, delivery, results, status, time.Since(began), err)
}

// check is everything that can be refused before the body is read.
func (rc *receiver) check(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	switch {
	case r.URL.Path != "/":
		// Not 404, which a Broker would retry.
		return refuse(http.StatusBadRequest, "nothing is served at %.80q: POST events to /", r.URL.Path)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "POST one CloudEvent to /")
	case rc.NotReady != nil:
		return rc.NotReady
	case rc.Admit != nil:
		return rc.Admit(ctx, r.Header.Get("Authorization"))
	}
	return nil
}

func (rc *receiver) handle(ctx context.Context, header http.Header, delivery Delivery) ([]engine.Result, error) {
	if !rc.inFlight.TryAcquire(1) {
		return nil, refuse(http.StatusTooManyRequests, "%d events are in progress: try again", maxInFlight)
	}
	defer rc.inFlight.Release(1)
	if rc.Observe != nil {
		return rc.Observe(ctx, header, delivery, rc.Handle)
	}
	return rc.Handle(ctx, delivery)
}
