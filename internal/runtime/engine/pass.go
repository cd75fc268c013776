package engine

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// leastRefusalRetry is long, since it mostly takes a person to end a refusal.
	leastRefusalRetry = time.Minute

	maxCauseBytes = 400
)

// keyPass is one call of the function for one key, and what it leaves for the record.
type keyPass struct {
	*function.Pass
	run *run
	key string
	// finished is false after a failure that another try may cure. The key's
	// earlier problems then stand.
	finished bool
	// replacesTimer means that asked and owes take the place of the key's earlier timer.
	replacesTimer bool
	// asked are the timers that the function asked for, and owes those that the engine adds.
	asked, owes record.Timers
	// saved means that both are in the record.
	saved bool

	mu       sync.Mutex
	problems []record.Problem
	brakes   []record.Brake
}

func (r *run) newPass(key string) *keyPass {
	p := &keyPass{run: r, key: key}
	runtime := r.engine.runtime
	p.Pass = &function.Pass{
		Kube: r.client.WithHooks(kube.Hooks{Gate: p.gate}), Log: r.client.Secrets().Logger(runtime.Log), Clock: runtime.Clock,
		InSweep: r.sweep, Deadline: r.deadline, Key: key, Record: r,
	}
	return p
}

// end hands the pass to the run. A key that has failed is owed again.
func (p *keyPass) end(err error) {
	p.finished = failure.All(err, func(err error) bool { return isPutOff(err) || isPassingRefusal(err) || function.IsPermanent(err) })
	p.asked, p.replacesTimer = p.timersAskedFor(), true
	switch {
	case !p.finished:
		p.owes = append(p.owes, p.run.retry(p.key, err))
	case err != nil && len(p.problems) == 0:
		p.addProblem(record.Failed, kube.Change{}, redact.Cause(err, maxCauseBytes))
	}
	p.run.collect(p)
}

// runPass waits for any other pass over the key in this process.
func (r *run) runPass(ctx context.Context, queued *queuedPass) error {
	p := r.newPass(queued.key)
	unlock, err := r.engine.keys.lock(ctx, scopedKey{queued.key, r.dryRun})
	if err == nil {
		defer unlock()
		err = r.client.Secrets().Error(failure.Recover(func() error { return queued.reconcile(ctx, p.Pass, queued.key) }))
	}
	if r.held.Load() && (!r.sweep || queued.unlisted) {
		p.owes = append(p.owes, r.heldOver(queued.key))
	}
	queued.interrupted = err != nil && ctx.Err() != nil && queued.late
	switch {
	case queued.interrupted:
		// It has not failed, and its timer or the cursor still owes it.
		p.asked = p.timersAskedFor()
		r.collect(p)
	case queued.unlisted && function.IsPermanent(err):
		// Record no failure: no later sweep would list the key, so nothing would clear it.
		p.end(nil)
	default:
		p.end(err)
	}
	if r.timersAreSent && failure.All(err, isPutOff) {
		return nil
	}
	return err
}

// putOffError is a write that the brake did not let through.
type putOffError struct{ cause string }

func (e putOffError) Error() string { return function.ErrPutOff.Error() + ": " + e.cause }
func (putOffError) Unwrap() error   { return function.ErrPutOff }

func isPutOff(err error) bool {
	_, ok := err.(putOffError) //nolint:errorlint // failure.All unwraps.
	return ok
}

// isPassingRefusal reports a refusal that may end within the Broker's retries.
func isPassingRefusal(err error) bool {
	status, ok := err.(*apierrors.StatusError) //nolint:errorlint // failure.All unwraps.
	return ok && apierrors.IsForbidden(status) && failure.IsTransient(status)
}

// gate brakes a write, and notes it if it is refused, whatever the function
// then does with the error.
func (p *keyPass) gate(ctx context.Context, change kube.Change, write func() error) error {
	// An Event has a name that keeps it from repeating, and is never worth a retry.
	if change.Object.Kind == kube.Events.Name {
		return p.run.trackWrite(write)
	}
	if err := p.drawAllowance(ctx, change); err != nil {
		return err
	}
	err := p.run.trackWrite(write)
	refused := kube.IsRefused(err) || function.IsPermanent(err)
	if err == nil || refused {
		p.run.engine.brake.remember(p.Now(), change, refused)
	}
	if !refused {
		return err
	}
	problem := p.addProblem(record.Refused, change, err.Error())
	p.WakeAfter(record.Backoff(p.Now().Sub(problem.Since), leastRefusalRetry))
	if isPassingRefusal(err) {
		return err
	}
	return function.Permanent(err)
}

func (p *keyPass) drawAllowance(ctx context.Context, change kube.Change) error {
	engine := p.run.engine
	stored, _ := p.run.stored() // No write gets here unless the record could be read.
	shared := stored.Brakes.Full(change.Object)
	drawn := engine.brake.draw(p.Now(), change, shared, false)
	var rivals []string
	if drawn.wait > 0 {
		object := engine.metadataOf(ctx, change.Object)
		rivals = rivalsOf(object, change)
		// Replacing an object that no one else has written is no fight.
		if change.Verb == kube.Delete && object != nil && len(rivals) == 0 {
			drawn = engine.brake.draw(p.Now(), change, shared, true)
		}
	}
	if drawn.repeat {
		p.mu.Lock()
		p.brakes = append(p.brakes, record.Brake{Object: change.Object, Full: drawn.full.UTC().Truncate(time.Millisecond)})
		p.mu.Unlock()
	}
	if drawn.wait == 0 {
		return nil
	}
	p.WakeAfter(max(drawn.wait, time.Second))
	// The refusal is still the cause, and says more than the brake could.
	if earlier, ok := stored.Problems.Find(record.Problem{Type: record.Refused, Object: change.Object}); ok {
		return putOffError{p.addProblem(record.Refused, change, earlier.Cause).Cause}
	}
	cause := describeFight(drawn, rivals)
	p.Note("put off: %s %s: %s", change.Verb, change.Object, cause)
	return putOffError{p.addProblem(record.Contested, change, cause).Cause}
}

func describeFight(drawn charge, rivals []string) string {
	switch {
	case !drawn.repeat:
		return "the function writes this object more than twice a second"
	case len(rivals) == 0:
		return "the write keeps being undone, by a writer that left no name in managedFields: see the audit log"
	}
	return "the write keeps being undone, most likely by the field manager " + strings.Join(rivals, " or ")
}

func (p *keyPass) addProblem(problemType record.ProblemType, change kube.Change, cause string) record.Problem {
	problem := record.Problem{
		Type: problemType, Key: p.key, Verb: change.Verb, Object: change.Object,
		Cause: redact.Clip(cause, maxCauseBytes), Since: p.Now().UTC().Truncate(time.Second),
	}
	stored, _ := p.run.stored() // As in drawAllowance.
	if earlier, ok := stored.Problems.Find(problem); ok {
		problem.Since = earlier.Since
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.problems = append(p.problems, problem)
	return problem
}
