package sleeper

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/stored/record"
)

const (
	// A run is checked at each tick, and more often until changes first flow.
	startTick = 10 * time.Millisecond
	tick      = 50 * time.Millisecond
	// recovered is how long a run that never becomes idle must last for the crashes before it to be forgotten.
	recovered = time.Minute
)

// run is one process of the operator's.
type run struct {
	*wake
	process *process
	// habits are those of the runs before.
	habits record.Habits
	// launched is when the process began, flowed when it was first told of changes, and settled when it was first idle.
	launched, flowed, settled time.Time
	idleness                  idleness
	webhooks                  webhooks
}

// ending is how a run ended, and what must wake the operator again.
type ending struct {
	idle    bool
	crash   string
	watches record.Watches
	timers  record.Timers
}

// run starts the operator, and returns once it has ended.
func (w *wake) run(ctx context.Context) ending {
	if w.state.HasFlag == nil {
		executable, _ := exec.LookPath(w.command[0]) // If it has gone, the start says so.
		w.state.HasFlag = new(operatorlog.HasReportFlag(executable))
	}
	operator := w.operator()
	process, err := w.start(ctx, proxy.Options{
		Config: w.config, Began: w.began, Past: w.past(w.slept),
		Matters: func(resource schema.GroupResource) bool {
			_, narrowed := operator.NarrowingOf(resource.Group, resource.Resource)
			return !narrowed
		},
	}, operator.Namespace, *w.state.HasFlag)
	if err != nil {
		return ending{crash: "it could not be started: " + err.Error()}
	}
	w.log().InfoContext(ctx, "started the operator", "for", w.cause())
	r := &run{wake: w, process: process, habits: w.state.Habits, launched: time.Now(), webhooks: webhooks{listening: map[string]time.Time{}}}
	ended := r.follow(ctx)
	r.stop(context.WithoutCancel(ctx), &ended)

	// A binary may link the flag and not parse it. One that has reported before must keep the flag,
	// since lull would take its silence to mean that it is idle and has no timer.
	refusedFlag := *w.state.HasFlag && !w.state.Reports && process.proxy.Activity().Calls == 0 && process.namedFlag
	if ended.crash != "" && refusedFlag {
		w.state.HasFlag = new(false)
		ended = w.run(ctx)
		if ended.crash != "" && !w.swept && !w.state.Reports {
			w.state.HasFlag = nil // The flag was not the cause.
		}
	}
	return ended
}

// past chooses the resourceVersion of each first list: the one just before the change that ended the sleep. It is never older than
// what the operator had already seen, nor newer than the start of this wake.
func (w *wake) past(slept record.Watches) func(apicall.Selection) string {
	began := w.began
	return func(selection apicall.Selection) string {
		i := slices.IndexFunc(slept, func(watch record.Watch) bool { return selectionOf(watch) == selection })
		if i < 0 {
			return ""
		}
		w.mu.Lock()
		changed, err := strconv.ParseUint(w.changed, 10, 64)
		w.mu.Unlock()
		version := began
		if before := strconv.FormatUint(max(changed, 2)-1, 10); err == nil && proxy.IsBefore(before, version) {
			version = before
		}
		if proxy.IsBefore(version, slept[i].Seen) {
			return slept[i].Seen
		}
		return version
	}
}

func selectionOf(watch record.Watch) apicall.Selection {
	return apicall.Selection{
		GroupVersionResource: schema.GroupVersionResource{Group: watch.Group, Version: watch.Version, Resource: watch.Resource},
		Namespace:            watch.Namespace, Labels: watch.Selector, Fields: watch.FieldSelector,
	}
}

// follow returns when the process has ended, or is to be stopped.
func (r *run) follow(ctx context.Context) ending {
	ticker := time.NewTicker(startTick)
	defer ticker.Stop()
	// The lock is kept while a pod that is ending finishes its work.
	podEnds, ctx := ctx.Done(), context.WithoutCancel(ctx)
	var stopBy time.Time
	for {
		heard := false
		select {
		case <-r.process.Exited:
			return ending{crash: "it has ended"}
		case <-podEnds:
			podEnds, stopBy = nil, time.Now().Add(drain)
		case <-r.hinted:
			// An event renews the lock at once only if the record's keep-awake timer is nearly due. The write that took the lock covers the
			// first ones.
			heard = !r.stored.Timers.Of(record.Awake).At.After(r.now().Add(ordersEvery))
		case <-ticker.C:
		}
		if r.flowed.IsZero() && r.hasHandlers() {
			r.process.proxy.Flow()
			r.flowed = time.Now()
			ticker.Reset(tick)
		}
		if ended, stops := r.step(ctx, heard, stopBy); stops {
			return ended
		}
	}
}

// step looks at the operator once, and reports whether it is to be stopped. stopBy is set once the pod is ending.
func (r *run) step(ctx context.Context, renewNow bool, stopBy time.Time) (_ ending, stops bool) {
	ctx, cancel := r.withinLock(ctx)
	defer cancel()
	r.observe(ctx)
	r.openDoors(ctx)
	switch err := r.keepLock(ctx, renewNow); {
	case err != nil:
		// Another copy may start within seconds, so there is no time for grace.
		_ = r.process.Kill()
		return r.interrupt(ctx, err.Error()), true
	case r.hold != "":
		return r.interrupt(ctx, r.hold), true
	case !stopBy.IsZero() && (time.Now().After(stopBy) || r.quiesce(ctx)):
		return r.interrupt(ctx, "its pod is ending"), true
	case r.isSuperseded() && r.quiesce(ctx):
		return r.interrupt(ctx, "another copy is taking over"), true
	}
	return r.fallAsleep(ctx)
}

// hasHandlers reports whether the operator is ready to be told of changes. One that came
// before its handlers were added would reach them as a mere add, or not at all.
func (r *run) hasHandlers() bool {
	activity, progress := r.process.proxy.Activity(), r.process.work.progress()
	quiet := time.Since(latest(r.launched, activity.LastCall, activity.Election.Won, progress.last))
	switch {
	case len(r.slept) == 0:
		return true
	case len(r.habits.Controllers) > 0 && progress.HasStarted(r.habits.Controllers):
		return true
	case activity.Calls == 0, activity.InFlight > 0 && !progress.Reports, activity.Election.Won.IsZero() && r.habits.Elects:
		return false
	case len(r.habits.Controllers) > 0:
		// A reconcile must not be kept from seeing its own writes for long.
		return time.Since(latest(r.launched, activity.Election.Won)) >= maxHold+r.startTime() && (progress.Begun > 0 || quiet >= maxHold)
	}
	return (activity.InThePast && quiet >= handlersAdded && !child.UsageOf(r.process.Pid).Runnable) || quiet >= maxHold
}

func (r *run) startTime() time.Duration {
	return time.Duration(r.habits.StartMillis) * time.Millisecond
}

// observe brings the wake up to date with the log and the proxy.
func (r *run) observe(ctx context.Context) {
	writes := r.process.proxy.TakeWrites()
	r.noteWrites(ctx, writes)
	r.noteCARewrites(writes)
	activity, progress := r.process.proxy.Activity(), r.process.work.progress()
	habits := &r.state.Habits
	habits.Reports, habits.Elects = habits.Reports || progress.Reports, habits.Elects || !activity.Election.Won.IsZero()
	habits.Rereaders = union(habits.Rereaders, progress.rereaders)
	if started := progress.Started(); len(started) > r.idleness.controllers {
		r.idleness.controllers = len(started)
		habits.Controllers = union(r.habits.Controllers, started)
		if r.settled.IsZero() {
			habits.StartMillis = time.Since(r.launched).Milliseconds()
		}
	}
	if !r.swept && !r.flowed.IsZero() && r.notStarted(activity, progress) == "" {
		r.swept = true
		r.renewAt = r.renewAt.Add(-lockRenewal / 2) // A cut-over is waiting for the record to show this.
	}
	if !r.settled.IsZero() || time.Since(r.launched) > recovered {
		r.crash = record.Failure{}
	}
}

// interrupt ends a run that may have work left, which the next wake then does.
func (r *run) interrupt(ctx context.Context, cause string) ending {
	r.log().InfoContext(ctx, "stopping the operator", "cause", cause)
	r.process.proxy.Hold()
	watches, _ := r.watches(ctx) // Without them, the next wake is a plain restart.
	return ending{watches: watches, timers: record.Timers{record.NewTimer(record.Awake, r.now(), r.now())}}
}

func (r *run) stop(ctx context.Context, ended *ending) {
	r.stopReferrals(ctx)
	before := r.process.work.progress()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		r.dismissCallers()
		r.process.stop(stopGrace)
	}()
	for waiting := true; waiting; {
		select {
		case <-stopped:
			waiting = false
		case <-time.After(ordersEvery):
			if r.keepLock(ctx, false) != nil {
				_ = r.process.Kill() // The lock may be another's, so its grace is over.
			}
		}
	}
	r.observe(ctx)
	if ended.crash != "" {
		ended.crash = r.process.ending()
	}
	if after := r.process.work.progress(); ended.idle && (len(before.Running) > 0 || after.Begun > r.idleness.begun) {
		// Something that lull could not see began a reconcile at the last moment.
		ended.timers = ended.timers.With(record.NewTimer(record.Awake, r.now(), r.now()))
	}
	if election := r.process.proxy.Activity().Election; !election.Won.IsZero() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err := r.api.releaseLease(ctx, election); err != nil {
			r.log().WarnContext(ctx, "could not give up the leader's Lease, so the next start waits for it to expire", "error", err)
		}
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
