package functiontest

import (
	"context"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

// RequireWake runs change, and requires that the quiet source would send the
// function an event for it, at once or within the watch's Patience. The source's
// own filter judges the objects as they are before and after. Nothing is delivered.
func (w *World) RequireWake(change func()) {
	w.Helper()
	if len(w.eventsFor(change)) == 0 {
		w.Fatalf("the change should wake %s, but none of its watches would send it: check their Kind, Selector, On and Fields", w.rig.Function.Name)
	}
}

// RequireNoWake is the opposite of [World.RequireWake]. With a delivery as the
// change, it requires that the function's own writes do not wake it.
func (w *World) RequireNoWake(change func()) {
	w.Helper()
	if events := w.eventsFor(change); len(events) > 0 {
		w.Fatalf("the change should not wake %s, but the source would send %q", w.rig.Function.Name, events)
	}
}

func (w *World) eventsFor(change func()) []sources.Hint {
	w.Helper()
	spec, err := w.rig.Function.Configure(w.rig.Settings)
	if err != nil {
		w.Fatal(err)
	}
	w.rig.InstallCRDs(w, spec)
	source, err := quiet.New(quiet.Options{
		Config: w.rig.Config, Namespace: rig.Namespace,
		Subscriptions: []quiet.Subscription{{Function: w.rig.Function.Name, Watches: spec.Watches}},
		Send:          func(context.Context, event.Event) error { return nil }, // It is never run.
	})
	if err != nil {
		w.Fatal(err)
	}
	events, err := source.EventsFor(w.Context(), change)
	if err != nil {
		w.Fatal(err)
	}
	return events
}
