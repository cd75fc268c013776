package runner

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"sync"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/knative"
)

// DefaultRollout is the shortest time that a rollout was seen to take on real Knative.
const DefaultRollout = 3 * time.Second

// route is a Service over time. Each new template is a revision, which gets the
// traffic some time after its first process is ready. Until then the old one has it.
type route struct {
	runner *Runner
	// follower serves all of an operator's revisions, which share one record.
	follower follower

	mu       sync.Mutex
	template knative.RevisionTemplate
	// revisions are the oldest first. serving is nil until one has been ready.
	revisions []*instance
	serving   *instance
	// supersede ends the latest rollout.
	supersede context.CancelFunc
}

// apply returns a channel that is closed once the template is served, or has failed to start.
func (rt *route) apply(ctx context.Context, svc *knative.Service, pod *operatorPod, delay time.Duration) (<-chan struct{}, error) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	settled := make(chan struct{})
	if len(rt.revisions) > 0 && reflect.DeepEqual(rt.template, svc.Spec.Template) {
		close(settled)
		return settled, nil
	}
	next, err := rt.newInstance(ctx, svc, pod)
	if err != nil {
		return nil, err
	}
	if rt.supersede != nil {
		rt.supersede()
	}
	rollout, supersede := context.WithCancel(rt.runner.ctx)
	rt.template, rt.revisions, rt.supersede = svc.Spec.Template, append(rt.revisions, next), supersede
	if delay == 0 {
		rt.serving = next
		close(settled)
		return settled, nil
	}
	rt.runner.running.Go(func() {
		settle := sync.OnceFunc(func() { close(settled) })
		defer settle()
		rt.rollOut(rollout, next, delay, settle)
	})
	return settled, nil
}

func (rt *route) rollOut(ctx context.Context, next *instance, delay time.Duration, failed func()) {
	for said := false; ; said = true {
		release, err := next.startFirst(ctx)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		if err == nil && ctx.Err() == nil {
			rt.moveTraffic(next)
		}
		release()
		if err == nil || ctx.Err() != nil {
			return
		}
		if !said {
			rt.runner.Report(next.name, redact.Line("is not ready, so its new revision gets no events: "+err.Error()))
			failed()
		}
	}
}

// moveTraffic leaves the old revision to finish its requests, and to fall asleep.
func (rt *route) moveTraffic(next *instance) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.serving != nil {
		rt.runner.Report(next.name, "has a new revision, which now gets its events")
	}
	rt.serving = next
}

// isReady reports whether a revision has been ready. Until then the Service's Trigger drops events.
func (rt *route) isReady() bool {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return rt.serving != nil
}

// current is the revision that has the traffic. If none was ever ready, the latest can say why.
func (rt *route) current() *instance {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return cmp.Or(rt.serving, rt.revisions[len(rt.revisions)-1])
}

func (rt *route) ServeHTTP(w http.ResponseWriter, r *http.Request) { rt.current().ServeHTTP(w, r) }

// state adds up the revisions.
func (rt *route) state() (total State) {
	for _, revision := range rt.all() {
		state := revision.state()
		total.PID = cmp.Or(state.PID, total.PID)
		total.Wakes += state.Wakes
		total.Invocations += state.Invocations
		total.Timers += state.Timers
	}
	return total
}

func (rt *route) all() []*instance {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return rt.revisions
}
