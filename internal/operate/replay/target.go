package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const defaultURL = "http://127.0.0.1:8080/"

// Destination is where a user wants events sent.
type Destination struct {
	URL, Host, TokenFile string
	DryRun               bool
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
	to.Host = d.Host
	if d.DryRun {
		parsed, _ := url.Parse(d.URL) // The sender has checked it.
		parsed.RawQuery = "dryRun=true"
		to.URL = parsed.String()
	}
	if d.TokenFile != "" {
		to.Token = sender.TokenFrom(d.TokenFile)
	}
	return &Target{Destination: d, sender: to}, nil
}

// Curl is a shell command that sends an event.
func (t *Target) Curl(e event.Event) (string, error) {
	t.Stamp(&e)
	return t.sender.Curl(e, t.TokenFile)
}

// Send fails for an event that was accepted and cannot have been acted on. A
// function answers that as it does one that needed no change.
func (t *Target) Send(ctx context.Context, item Item) (sender.Reply, error) {
	t.Stamp(&item.Event)
	reply, err := t.sender.Send(ctx, item.Event)
	hint := item.Hint
	switch {
	case err != nil, len(reply.Changes) > 0:
		return reply, err
	case reply.Serves == "" && hint.Function == "":
		return reply, errors.New("what accepted it is not a function, and a Broker passes on only events that name one: see --function")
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
