package sleeper

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

const (
	// An operator whose reconciles cannot be seen counts as busy while it uses this share of a processor.
	busyShare = 0.05
	cpuWindow = 500 * time.Millisecond
	// maxFailing is how many failing keys the record lists.
	maxFailing = 20
	// followWait is how long the source may take to say that it follows the watches, before that is a fault.
	followWait = 10 * time.Second
)

// idleness is what a run remembers between its checks of whether the operator may sleep.
type idleness struct {
	// cpu is the processor time that the operator had used when it was measured. worked is when it was last busy, or had a connection
	// open.
	cpu              time.Duration
	measured, worked time.Time
	// judged is the time of the last check, and published is when the source was told of the watches.
	judged, published time.Time
	// controllers counts those that have started. begun counts the reconciles that had begun when the operator was last quiesced.
	controllers, begun int
	// awaits means that the record says that the operator stays awake because it has not started.
	awaits bool
}

// notStarted says why the operator does not count as started yet, or gives "".
func (r *run) notStarted(activity proxy.Activity, progress progress) string {
	election := activity.Election
	switch starting := progress.Starting(); {
	case election.Won.IsZero() && time.Since(election.Asked) < lockDeadline:
		return fmt.Sprintf("it waits for the leader's Lease %s/%s: stop the copy that holds it", election.Namespace, election.Name)
	case len(starting) > 0:
		return fmt.Sprintf("its controller %s has not started: see its log", starting[0])
	case !progress.HasStarted(r.habits.Controllers) && time.Since(r.launched) < r.pace.lateStart:
		return "it has not started all the controllers that it had before"
	case len(r.process.proxy.Watched()) == 0:
		return "it watches nothing, so no change would wake it"
	}
	return ""
}

// isIdle reports whether the operator has done nothing for long enough.
func (r *run) isIdle(activity proxy.Activity, progress progress) bool {
	last := latest(r.flowed, activity.LastCall, activity.LastChange, activity.Election.Won, progress.last, r.door.used())
	settle := r.pace.settle
	if !r.state.Reports {
		r.measure()
		last = latest(last, r.idleness.worked)
		// A manager with nothing to reconcile has had no reason to report.
		if len(progress.Controllers) == 0 || r.operator().MaxSleep.Duration > 0 {
			settle = r.pace.silentSettle
		}
	}
	if r.stored.Operator != nil && len(r.slept) == 0 && len(r.habits.Controllers) == 0 {
		settle = max(settle, r.pace.firstRun)
	}
	return len(progress.Running) == 0 && activity.InFlight == 0 && time.Since(last) >= settle
}

func (r *run) measure() {
	now := time.Now()
	if now.Sub(r.idleness.measured) < cpuWindow {
		return
	}
	cpu := child.UsageOf(r.process.Pid).CPU
	if float64(cpu-r.idleness.cpu) > busyShare*float64(now.Sub(r.idleness.measured)) || child.CallsOut(r.process.Pid, r.process.port) {
		r.idleness.worked = now
	}
	r.idleness.cpu, r.idleness.measured = cpu, now
}

// quiesce holds changes back, and gives the operator a moment to react to those that it has had. If it does react, the changes
// flow again and quiesce reports false.
func (r *run) quiesce(ctx context.Context) bool {
	calls, before := r.process.proxy.Activity(), r.process.work.progress()
	if len(before.Running) > 0 || calls.InFlight > 0 {
		return false
	}
	r.process.proxy.Hold()
	_ = engine.SystemClock{}.Sleep(ctx, reaction) // An end of the process is noticed at the next look.
	// On a busy node, an operator that seems idle may only be waiting for a processor.
	waits := child.UsageOf(r.process.Pid).Runnable
	now, after := r.process.proxy.Activity(), r.process.work.progress()
	if waits || after.Begun > before.Begun || now.InFlight > 0 || now.LastCall != calls.LastCall {
		r.process.proxy.Flow()
		return false
	}
	r.idleness.begun = after.Begun
	return true
}

// fallAsleep reports whether the operator is idle, may sleep, and has been cut off from changes.
func (r *run) fallAsleep(ctx context.Context) (ending, bool) {
	activity, progress := r.process.proxy.Activity(), r.process.work.progress()
	idle := !r.flowed.IsZero() && r.isIdle(activity, progress)
	if time.Since(r.idleness.judged) < ordersEvery && (!idle || r.state.StaysAwake != "") {
		return ending{}, false
	}
	r.idleness.judged = time.Now()
	r.timers = r.timersFrom(r.process.work.requeues(), 0)
	notStarted := r.notStarted(activity, progress)
	// Once the operator has started, this reason must be cleared, even if it never becomes idle.
	if (notStarted != "" && time.Since(r.launched) > r.pace.firstRun) || r.idleness.awaits {
		r.idleness.awaits = notStarted != ""
		r.staysAwake(ctx, notStarted)
	}
	if notStarted != "" || !idle {
		return ending{}, false
	}
	r.settled = cmp.Or(r.settled, time.Now())
	ended, reason := r.planSleep(ctx, progress)
	r.staysAwake(ctx, reason)
	if !ended.idle || !r.quiesce(ctx) {
		return ending{}, false
	}
	// The versions that the operator has seen are final only now. A change that came just before the hold may not have been reconciled
	// yet.
	watches, err := r.watches(ctx)
	active := r.idleness.begun != progress.Begun || !r.isIdle(r.process.proxy.Activity(), progress)
	if err != nil || watches.Digest() != ended.watches.Digest() || active {
		r.process.proxy.Flow()
		return ending{}, false
	}
	ended.watches = watches
	r.log().InfoContext(ctx, "stopping the operator", "cause", "it is idle")
	return ended, true
}

func (r *run) staysAwake(ctx context.Context, reason string) {
	if reason = redact.Clip(reason, 2*maxCauseBytes); reason != r.state.StaysAwake && reason != "" {
		r.log().InfoContext(ctx, "the operator stays awake", "cause", reason)
		r.state.StaysAwake = reason
		_ = r.renew(ctx) // The next renewal says it too.
	}
	r.state.StaysAwake = reason
}

// planSleep gives the watches and timers that would wake an idle operator. If it may not sleep yet, the ending is zero, and reason
// may say why.
func (r *run) planSleep(ctx context.Context, progress progress) (_ ending, reason string) {
	if unsafe := r.unsafeWebhooks(ctx); unsafe != "" {
		return ending{}, unsafe
	}
	watches, err := r.watches(ctx)
	if err != nil {
		return ending{}, "the source cannot follow its watches: " + err.Error()
	}
	requeues, now := r.process.work.requeues(), r.now()
	timers := r.timersFrom(requeues, r.pace.lead+time.Duration(r.state.StartMillis)*time.Millisecond)
	if unseen := r.unseenWork(ctx, progress, watches, requeues); unseen != "" {
		longest := r.operator().MaxSleep.Duration
		if longest == 0 {
			return ending{}, unseen + ": set operator.maxSleep to the longest that it may go without running"
		}
		timers = timers.With(record.NewTimer("maxSleep", now, now.Add(longest)))
	}
	for _, timer := range timers {
		switch {
		case timer.Key == "maxSleep", timer.At.Sub(now) >= r.pace.leastSleep:
		case timer.IsFailing():
			return ending{}, "it is trying a failed reconcile again"
		default:
			return ending{}, "its next timer is too soon for a sleep to save anything"
		}
	}
	if followed, reason := r.isFollowed(ctx, watches); !followed {
		return ending{}, reason
	}
	return ending{idle: true, watches: watches, timers: timers.With(r.webhookTimers(now)...)}, ""
}

// unseenWork says why the operator may have work to come that lull cannot foresee, or gives "".
func (r *run) unseenWork(ctx context.Context, progress progress, watches record.Watches, requeues map[string]requeue) string {
	if reason := progress.UnseenSource(); reason != "" {
		return reason
	}
	if !r.state.Reports && !r.hasNothingToReconcile(ctx, progress, watches) {
		return operatorlog.NoReports
	}
	for _, key := range slices.Sorted(maps.Keys(requeues)) {
		if next := requeues[key]; !next.terminal && !slices.Contains(r.state.Rereaders, next.controller) {
			return fmt.Sprintf("its controller %s has a timer, and has not been seen to look at an object again after a restart", next.controller)
		}
	}
	return ""
}

// hasNothingToReconcile reports whether a silent manager has no object of its controllers' own kinds, and so no timer.
func (r *run) hasNothingToReconcile(ctx context.Context, progress progress, watches record.Watches) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, c := range progress.Controllers {
		own := slices.DeleteFunc(slices.Clone(watches), func(watch record.Watch) bool { return watch.Of().GroupVersionKind().GroupKind() != c.Kind })
		if len(own) == 0 || slices.ContainsFunc(own, func(watch record.Watch) bool {
			var first metav1.PartialObjectMetadataList
			return r.api.list(ctx, watch, 1, &first) != nil || len(first.Items) > 0 || first.Continue != ""
		}) {
			return false
		}
	}
	return len(progress.Controllers) > 0
}

// timersFrom turns requeues into timers, each brought forward by lead. It keeps only the earliest, since a wake reconciles every
// key, and the failing ones, which `lull status` lists.
func (r *run) timersFrom(requeues map[string]requeue, lead time.Duration) record.Timers {
	now := r.now()
	var first, failing record.Timers
	for _, key := range slices.Sorted(maps.Keys(requeues)) {
		next := requeues[key]
		wait := time.Until(next.at) - lead
		if next.terminal {
			// A terminal error is listed as failing, and is retried only at a change or a sweep, as a function's permanent error is.
			wait = 24 * time.Hour
		}
		timer := record.NewTimer(redact.Clip(key, maxCauseBytes), now, now.Add(wait))
		timer.Failure = next.failure
		if len(first) == 0 || timer.At.Before(first[0].At) {
			first = record.Timers{timer}
		}
		if timer.IsFailing() && len(failing) < maxFailing {
			failing = append(failing, timer)
		}
	}
	if !r.crash.Since.IsZero() {
		failing = append(failing, record.Timer{Key: record.Process, At: now, By: now, Failure: r.crash})
	}
	return first.Where(func(timer record.Timer) bool { return failing.Of(timer.Key).Key == "" }).With(failing...)
}

// watches gives the operator's watches in the form that the record stores.
func (r *run) watches(ctx context.Context) (record.Watches, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var watches record.Watches
	for selection, seen := range r.process.proxy.Watched() {
		kind, err := r.api.kindOf(ctx, selection.GroupVersionResource)
		if err != nil {
			return nil, err
		}
		watches = append(watches, record.Watch{
			Group: kind.Group, Version: kind.Version, Resource: kind.Plural, Kind: kind.Name, Namespaced: kind.Namespaced,
			Namespace: selection.Namespace, Selector: selection.Labels, FieldSelector: selection.Fields, Seen: seen,
		})
	}
	for _, configuration := range r.webhooks.configurations {
		if !slices.ContainsFunc(watches, func(own record.Watch) bool { return selectionOf(own) == selectionOf(configuration) }) {
			watches = append(watches, configuration)
		}
	}
	slices.SortFunc(watches, func(a, b record.Watch) int {
		return strings.Compare(fmt.Sprint(selectionOf(a)), fmt.Sprint(selectionOf(b)))
	})
	if err := declaration.CheckLearnt(watches); err != nil {
		return nil, err
	}
	return watches, nil
}

// isFollowed reports whether the source follows these watches, and publishes them if they are new. The source confirms with an
// event once it can follow them all.
func (r *run) isFollowed(ctx context.Context, watches record.Watches) (_ bool, reason string) {
	digest := watches.Digest()
	r.mu.Lock()
	follows := r.follows
	r.mu.Unlock()
	if follows == digest {
		return true, ""
	}
	if r.state.Watches.Digest() != digest || r.idleness.published.IsZero() {
		r.state.Watches, r.idleness.published = slices.Clone(watches), time.Now()
		for i := range r.state.Watches {
			r.state.Watches[i].Seen = ""
		}
		_ = r.renew(ctx) // The next renewal says it too.
	}
	if time.Since(r.idleness.published) < followWait {
		return false, ""
	}
	return false, "the source does not follow all that it watches: see lull doctor, and the source's log"
}
