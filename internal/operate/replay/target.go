package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const defaultURL = "http://127.0.0.1:8080/"

// Destination is where a user wants events sent.
type Destination struct {
	URL, Host, TokenFile string
	DryRun               bool
	// Namespace is lull's. Function, if set, gets the events that name none.
	Namespace, Function string
	// Operators gives, by name, the namespace of each Service that may be outside lull's.
	Operators map[string]string
}

// Stamp puts a dry run in the event too, since a Broker would drop the query.
func (d Destination) Stamp(e *event.Event) {
	if d.DryRun {
		e.SetExtension(receiver.DryRunExtension, "true")
	}
}

// Target is a Destination that has been checked.
type Target struct {
	Destination

	sender *sender.Sender
	// forwarded is true if the URL may be a port that leads to Knative's gateway.
	forwarded bool
}

// Target checks the destination.
func (d Destination) Target() (*Target, error) {
	d.URL = cmp.Or(d.URL, defaultURL)
	to, err := sender.New(d.URL)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	if strings.ContainsFunc(d.Host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("--host must be a host name")
	}
	if len(validation.IsDNS1123Label(d.Namespace)) > 0 {
		return nil, fmt.Errorf("%.70q cannot be the name of a namespace", d.Namespace)
	}
	to.Host = d.Host
	parsed, _ := url.Parse(d.URL) // The sender has checked it.
	if d.DryRun {
		parsed.RawQuery = "dryRun=true"
		to.URL = parsed.String()
	}
	if d.TokenFile != "" {
		to.Token = sender.TokenFrom(d.TokenFile)
	}
	return &Target{Destination: d, sender: to, forwarded: d.Host == "" && isLocalRoot(parsed)}, nil
}

func isLocalRoot(address *url.URL) bool {
	host := address.Hostname()
	return service.IsLoopback(strings.ToLower(host)) && strings.Trim(address.Path, "/") == ""
}

// senderFor sets the Host header to the function's Service if the URL may be a forwarded port,
// since a gateway routes by that header. A function that listens there itself ignores it.
// The name leaves out the cluster's domain, which varies and which Knative does not need.
func (t *Target) senderFor(item Item) *sender.Sender {
	to := *t.sender
	if name := cmp.Or(item.Hint.Function, t.Function); t.forwarded && len(validation.IsDNS1123Label(name)) == 0 {
		to.Host = name + "." + cmp.Or(t.Operators[name], t.Namespace) + ".svc"
	}
	return &to
}

// Advice says what else the printed commands need in order to work on Knative, or gives "".
func (t *Target) Advice(items []Item) string {
	switch {
	case t.forwarded && slices.ContainsFunc(items, func(item Item) bool { return t.senderFor(item).Host == "" }):
		return "Knative's gateway routes by the function's name: to send through it, pass --function."
	case t.URL == defaultURL:
		return "On Knative, forward its gateway first. For Kourier: kubectl -n kourier-system port-forward svc/kourier-internal 8080:80"
	}
	return ""
}

// Curl is a shell command that sends an event.
func (t *Target) Curl(item Item) (string, error) {
	t.Stamp(&item.Event)
	return t.senderFor(item).Curl(item.Event, t.TokenFile)
}

// Send also fails for an event that was accepted by a receiver that does not serve or watch it.
// The HTTP status does not show that, since it is the same as for an event that needed no change.
func (t *Target) Send(ctx context.Context, item Item) (sender.Reply, error) {
	t.Stamp(&item.Event)
	to := t.senderFor(item)
	reply, err := to.Send(ctx, item.Event)
	failure, _ := errors.AsType[*sender.Failure](err)
	// No function answers 404.
	unrouted := failure != nil && failure.Status == http.StatusNotFound
	hint := item.Hint
	switch {
	case unrouted && to.Host != "":
		return reply, fmt.Errorf("%w: no Service answers to %s there: check the function's name and lull's namespace", err, to.Host)
	case unrouted && t.forwarded:
		return reply, fmt.Errorf("%w: a gateway routes by the function's name: pass --function", err)
	case unrouted:
		return reply, fmt.Errorf("%w: if that is a gateway, name the function's Service with --host", err)
	case err != nil, len(reply.Changes) > 0:
		return reply, err
	case reply.Serves == "" && hint.Function == "":
		return reply, errors.New("what accepted it is not a function, and a Broker passes on only events that name one: see --function")
	case reply.Serves == "" && reply.Note != "":
		return reply, errors.New("the Broker dropped it: " + reply.Note)
	case reply.Serves == "":
		return reply, nil
	case modeOf(reply, hint.Function) == "":
		return reply, notServed(hint.Function, reply.Serves)
	case reply.Unwatched:
		return reply, notWatched(hint, cmp.Or(hint.Function, reply.Serves))
	}
	return reply, nil
}

// Answered reports whether a reply came from a function, and not from a Broker.
func Answered(reply sender.Reply) bool { return reply.Serves != "" || len(reply.Changes) > 0 }

// modeOf finds a function's mode in a Lull-Serves header.
func modeOf(reply sender.Reply, function string) kube.Mode {
	for entry := range strings.SplitSeq(reply.Serves, ",") {
		if name, mode, _ := strings.Cut(entry, "="); function == "" || name == function {
			return kube.Mode(mode)
		}
	}
	return ""
}

func namesIn(serves string) []string {
	var names []string
	for entry := range strings.SplitSeq(serves, ",") {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

func notServed(function, serves string) error {
	return fmt.Errorf("%s is not among those served: %s", function, serves)
}

// ignoredError is an event about an object that its receiver does not watch.
type ignoredError struct{ object, functions string }

func (e ignoredError) Error() string { return e.object + " is not watched by " + e.functions }

func notWatched(hint sources.Hint, serves string) error {
	ignored := ignoredError{object: hint.Object.String(), functions: strings.Join(namesIn(serves), ", ")}
	if hint.Action == "" {
		ignored.object = "its type"
	}
	return ignored
}
