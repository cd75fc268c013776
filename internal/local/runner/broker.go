package runner

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/cloudevents/sdk-go/v2/types"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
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
		function: declared.Function(), filter: knative.Filter{All: spec.Filters}, retries: int(spec.Delivery.Retry),
		waiting: make(chan struct{}, maxPending), sending: make(chan struct{}, maxSending),
	}
	t.backoff, err = time.ParseDuration(strings.ToLower(strings.TrimPrefix(spec.Delivery.BackoffDelay, "PT")))
	if err != nil {
		return nil, err
	}
	t.subscriber, err = r.senderTo(ctx, t.function, spec.Subscriber.Audience, declared.Name)
	if err != nil {
		return nil, err
	}
	sink := spec.Delivery.DeadLetterSink
	t.sink, err = r.senderTo(ctx, sink.Ref.Name, sink.Audience, declared.Name)
	return t, err
}

func (r *Runner) senderTo(ctx context.Context, service string, audience *string, triggerName string) (*sender.Sender, error) {
	to, err := sender.New(r.ServiceURL(service))
	if err != nil {
		return nil, err
	}
	to.Via = viaBroker
	if audience == nil {
		return to, nil
	}
	identity, err := r.credentialsOf(ctx, r.Install.Namespace, manifests.TriggerAccount(triggerName), *audience)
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
		if errors.Is(err, binding.ErrUnknownEncoding) {
			err = errors.New("send the Ce- headers, or Content-Type: application/cloudevents+json")
		}
		http.Error(w, redact.Clip(receiver.NotAnEvent(err).Error(), 500), http.StatusBadRequest)
		return
	}
	if why := r.whyUnrouted(*e); why != "" {
		w.Header().Set(receiver.NoteHeader, why)
		r.Report("broker", "dropped an event: "+why)
	}
	if err := r.publish(request.Context(), *e, true); err != nil {
		status := http.StatusInternalServerError
		if errors.Is(err, errFull) {
			status = http.StatusTooManyRequests
		}
		http.Error(w, redact.Line(err.Error()), status)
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

// send is how the sources reach the Broker.
func (r *Runner) send(ctx context.Context, e event.Event) error { return r.publish(ctx, e, false) }

func (r *Runner) allTriggers() []*trigger {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.triggers))
}

// publish hands an event to every Trigger that matches and is ready, and drops it
// for the others. Like Knative's default channel, it answers after the retries
// and any dead letter, and gives those up when ctx ends.
func (r *Runner) publish(ctx context.Context, e event.Event, byHand bool) error {
	r.pending.Add(1)
	defer r.pending.Add(-1)
	triggers := slices.DeleteFunc(r.allTriggers(), func(t *trigger) bool { return !Matches(t.filter, e) || !r.route(t.function).isReady() })

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	return function.TryAll(ctx, triggers, func(t *trigger) error {
		select {
		case t.waiting <- struct{}{}:
			defer func() { <-t.waiting }()
			return r.deliver(ctx, t, e.Clone(), byHand)
		default:
			return errFull
		}
	})
}

func (r *Runner) deliver(ctx context.Context, t *trigger, e event.Event, byHand bool) error {
	hint, _ := sources.Parse(&e) // Only to describe it.
	subscriber := r.route(t.function).current()
	if hint.Timer && r.hasDueTimer(ctx, t.function) {
		subscriber.noteTimer()
	}
	failure := t.sendWithRetries(ctx, t.subscriber, e, func(reply sender.Reply, failure *sender.Failure) {
		if failure != nil {
			r.Report(t.function, redact.Line(fmt.Sprintf("failed on %s: %v", hint, failure)))
		}
		if byHand && reply.Note != "" {
			r.Report(t.function, redact.Line("answered the Broker with 204: "+reply.Note))
		}
		subscriber.reportChanges(reply)
	})
	if failure == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	e.SetExtension("knativeerrordest", t.subscriber.URL)
	e.SetExtension("knativeerrorcode", failure.Status)
	e.SetExtension("knativeerrordata", base64.StdEncoding.EncodeToString([]byte(failure.Body)))
	if lost := t.sendWithRetries(ctx, t.sink, e, func(sender.Reply, *sender.Failure) {}); lost != nil {
		r.Report(t.function, redact.Line(fmt.Sprintf("gave up on %s, and the dead-letter sink failed too: %v", hint, lost)))
		return lost
	}
	if !hint.Timer {
		r.Report(t.function, redact.Line(fmt.Sprintf("gave up on %s: kept as a dead letter", hint)))
	}
	return nil
}

// hasDueTimer reports whether a timer is due. The source also sends wakes with none due:
// to learn whether a rollout has ended, and to keep the pod of an operator that is running.
func (r *Runner) hasDueTimer(ctx context.Context, name string) bool {
	stored, _ := record.Read(ctx, r.cluster, r.Install.Namespace, name) // It only decides what is reported.
	return slices.ContainsFunc(stored.Timers.Due(time.Now()), func(due record.Timer) bool { return due.Key != record.Awake })
}

// observer is told of a delivery's first failure, and of its success.
type observer func(sender.Reply, *sender.Failure)

func (t *trigger) sendWithRetries(ctx context.Context, to *sender.Sender, e event.Event, observe observer) *sender.Failure {
	for attempt := 0; ; attempt++ {
		t.sending <- struct{}{}
		reply, err := to.Send(ctx, e)
		<-t.sending
		failure, failed := errors.AsType[*sender.Failure](err)
		if !failed || (attempt == 0 && ctx.Err() == nil) {
			observe(reply, failure)
		}
		if !failed || !failure.Retryable() || attempt == t.retries {
			return failure
		}
		select {
		case <-time.After(t.backoff << attempt):
		case <-ctx.Done():
			return failure
		}
	}
}
