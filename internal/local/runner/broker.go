package runner

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/cloudevents/sdk-go/v2/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/sources"
)

const (
	// maxPending events wait in each Trigger. Then the Broker refuses more.
	maxPending = 4096
	// maxSending of them are sent at once.
	maxSending = 32
)

type trigger struct {
	function         string
	filter           knative.Filter
	retries          int
	backoff          time.Duration
	subscriber, sink *sender.Sender
	waiting, sending chan struct{}
}

func (r *Runner) newTrigger(ctx context.Context, declared *knative.Trigger) (t *trigger, err error) {
	spec := declared.Spec
	t = &trigger{
		function: spec.Subscriber.Ref.Name, filter: knative.Filter{All: spec.Filters}, retries: int(spec.Delivery.Retry),
		waiting: make(chan struct{}, maxPending), sending: make(chan struct{}, maxSending),
	}
	t.backoff, err = time.ParseDuration(strings.ToLower(strings.TrimPrefix(spec.Delivery.BackoffDelay, "PT")))
	if err != nil {
		return nil, err
	}
	t.subscriber, err = r.senderTo(ctx, spec.Subscriber, declared.Name)
	if err != nil {
		return nil, err
	}
	t.sink, err = r.senderTo(ctx, spec.Delivery.DeadLetterSink, declared.Name)
	return t, err
}

func (r *Runner) senderTo(ctx context.Context, destination duckv1.Destination, triggerName string) (*sender.Sender, error) {
	to, err := sender.New(r.ServiceURL(destination.Ref.Name))
	if err != nil || destination.Audience == nil {
		return to, err
	}
	identity, err := r.credentialsOf(ctx, manifests.TriggerAccount(triggerName), *destination.Audience)
	to.Token = func() (string, error) { return identity.token(r.ctx) }
	return to, err
}

// Matches reports whether a Trigger's filter passes an event.
func Matches(filter knative.Filter, e event.Event) bool {
	for attribute, wanted := range filter.Exact {
		value, _ := types.Format(e.Extensions()[attribute]) // An absent extension formats as "".
		if attribute == "type" {
			value = e.Type()
		}
		if value != wanted {
			return false
		}
	}
	return !slices.ContainsFunc(filter.All, func(f knative.Filter) bool { return !Matches(f, e) }) &&
		(len(filter.Any) == 0 || slices.ContainsFunc(filter.Any, func(f knative.Filter) bool { return Matches(f, e) }))
}

func (r *Runner) serveBroker(w http.ResponseWriter, request *http.Request) {
	if request.URL.RawQuery != "" {
		http.Error(w, "a Broker passes no query on: send a dry run to "+r.ServiceURL("FUNCTION"), http.StatusBadRequest)
		return
	}
	request.Body = http.MaxBytesReader(w, request.Body, 4<<20)
	e, err := EventOf(request)
	if err != nil {
		http.Error(w, "not a valid CloudEvent", http.StatusBadRequest)
		return
	}
	if err := r.Publish(request.Context(), *e); err != nil {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// EventOf reads the valid CloudEvent that a request to a Broker holds.
func EventOf(request *http.Request) (*event.Event, error) {
	header, err := ceheader.Decode(request.Header)
	if err != nil {
		return nil, err
	}
	request.Header = header
	e, err := cehttp.NewEventFromHTTPRequest(request)
	if err != nil {
		return nil, err
	}
	return e, e.Validate()
}

var errFull = errors.New("the Broker is full")

// Publish hands an event to every Trigger that matches, and waits for none.
func (r *Runner) Publish(_ context.Context, e event.Event) (err error) {
	for _, t := range r.triggers {
		if !Matches(t.filter, e) {
			continue
		}
		select {
		case t.waiting <- struct{}{}:
			r.pending.Add(1)
			go func() {
				r.deliver(t, e.Clone())
				<-t.waiting
				r.pending.Add(-1)
			}()
		default:
			err = errFull
		}
	}
	return err
}

func (r *Runner) deliver(t *trigger, e event.Event) {
	hint, _ := sources.Parse(&e) // Only to describe it.
	if hint.Timer {
		r.services[t.function].noteTimer()
	}
	failure := r.sendWithRetries(t, t.subscriber, e, func(reply report.Report, failure *sender.Failure) {
		if failure != nil {
			r.Report(t.function, redact.Line(fmt.Sprintf("failed on %s: %v", hint, failure)))
		}
		for _, change := range reply.Changes {
			r.Report(t.function, report.Line(change.Change))
		}
	})
	if failure == nil || r.ctx.Err() != nil {
		return
	}
	e.SetExtension("knativeerrordest", t.subscriber.URL)
	e.SetExtension("knativeerrorcode", failure.Status)
	e.SetExtension("knativeerrordata", base64.StdEncoding.EncodeToString([]byte(failure.Body)))
	outcome := "kept as a dead letter"
	lost := r.sendWithRetries(t, t.sink, e, func(report.Report, *sender.Failure) {})
	if lost != nil {
		outcome = fmt.Sprint("lost: ", lost)
	}
	r.Report(t.function, redact.Line(fmt.Sprintf("gave up on %s: %s", hint, outcome)))
}

// observer is told of a delivery's first failure, and of its success.
type observer func(report.Report, *sender.Failure)

func (r *Runner) sendWithRetries(t *trigger, to *sender.Sender, e event.Event, observe observer) *sender.Failure {
	for attempt := 0; ; attempt++ {
		t.sending <- struct{}{}
		reply, err := to.Send(r.ctx, e)
		<-t.sending
		failure, failed := errors.AsType[*sender.Failure](err)
		if !failed || attempt == 0 && r.ctx.Err() == nil {
			observe(reply.Report, failure)
		}
		if !failed || !failure.Retryable() || attempt == t.retries {
			return failure
		}
		select {
		case <-time.After(t.backoff << attempt):
		case <-r.ctx.Done():
			return failure
		}
	}
}
