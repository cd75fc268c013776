package adapter

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// outside takes the calls that a program makes outside any reconcile: as it
// starts, or from a goroutine of its own.
type outside struct {
	settings settings
	setup    *setup
	cluster  *kube.Cluster
	log      *slog.Logger
	// held is where such writes go in a plan and in shadow.
	live, held *world
	// paused is what the last look found. Reads then look too, so that they show the held writes.
	paused atomic.Bool

	mu sync.Mutex
	// done is for a command's report. A server logs instead.
	done engine.Result
}

// Outside serves the interceptor.
func (o *outside) Outside(ctx context.Context, write bool) (*intercept.Session, error) {
	mode, in := o.settings.Mode, o.live
	if mode != kube.Apply {
		in = o.held
	} else if write || o.paused.Load() {
		runtime := engine.Runtime{Cluster: o.cluster, Namespace: o.settings.Namespace, Revision: o.settings.Revision}
		hold, err := runtime.Hold(ctx, o.settings.Functions)
		if err != nil {
			return nil, err
		}
		o.paused.Store(hold != "")
		if hold != "" {
			mode, in = kube.Plan, o.held
		}
	}
	return o.session(mode, in), nil
}

func (o *outside) session(mode kube.Mode, in *world) *intercept.Session {
	return &intercept.Session{
		Overlay: in.overlay, Reason: "made outside any reconcile", Note: o.note, Wrote: in.echoes.wrote,
		IsSpent: func(kube.Ref) bool { return false },
		Permit:  func(write func() error) error { return write() },
		Account: func(ctx context.Context, change kube.Change, write func() error) error {
			client := o.cluster.NewClient(kube.Always(mode))
			_, err := client.Perform(ctx, change, func(*kube.Change) error { return write() })
			for _, masked := range client.Changes() {
				o.keep(masked)
			}
			return err
		},
	}
}

func (o *outside) keep(change kube.Change) {
	if o.settings.run == runServe {
		o.log.Info(report.Line(change), "function", o.settings.Functions)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.done.Changes = append(o.done.Changes, change)
}

func (o *outside) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if o.settings.run == runServe {
		o.log.Info(redact.Line(note), "function", o.settings.Functions)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.done.Notes = append(o.done.Notes, note)
}

// addTo puts what was done outside before what a command's sweep did.
func (o *outside) addTo(result *engine.Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	result.Changes = slices.Concat(o.done.Changes, result.Changes)
	result.Notes = slices.Concat(o.done.Notes, result.Notes)
}

// Informer serves the interceptor.
func (o *outside) Informer(resource string) error {
	const refusal = "an informer of %s is a second cache, which would watch all day. " + secondCacheWayOut
	_ = o.setup.refuse(refusal, resource) // Start reports it.
	return fmt.Errorf(refusal, resource)
}
