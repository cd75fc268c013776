package adapter

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	// maxPasses bounds the reconciles of one key that follow from one event.
	maxPasses = 50
	// maxFailures in a row end them sooner. A pass that writes and then fails would wake itself.
	maxFailures = 3
	// maxFollowed bounds all of them, for a program whose writes keep giving new keys.
	maxFollowed = 10_000

	// A RequeueAfter of up to shortDelay is waited out, for waitBudget in all.
	// Other events for the key wait meanwhile.
	shortDelay = 2 * time.Second
	waitBudget = 4 * time.Second

	// Requeue, and a conflict, are tried again after firstBackoff, which doubles
	// while no pass changes anything. After maxBackoffs, Requeue is a timer.
	firstBackoff = 5 * time.Millisecond
	maxBackoffs  = 4
	requeueDelay = 5 * time.Second
)

// worldFor is the real one, unless the invocation holds writes back.
func (p *program) worldFor(ctx context.Context, pass *function.Pass) (*world, error) {
	holds, err := engine.InvocationOf(ctx).Holds()
	switch {
	case err != nil || !holds:
		return p.live, err
	// A command's plan builds on what the program wrote as it started.
	case pass.Deadline.IsZero():
		return p.outside.held, nil
	}
	pass.Note("%s", outsideNote)
	return p.newPlan(), nil
}

func (p *program) reconcileKey(ctx context.Context, pass *function.Pass, key string) error {
	in, err := p.worldFor(ctx, pass)
	if err != nil {
		return err
	}
	return p.settle(ctx, pass, in, key)
}

// sweep runs its keys one at a time, as a controller's one worker would. That
// also gives a plan the same order every time.
func (p *program) sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	in, err := p.worldFor(ctx, pass)
	if err != nil {
		return function.Lap{}, err
	}
	m := p.newMapping(in)
	if err := m.everything(ctx); err != nil {
		return function.Lap{}, err
	}
	return function.Lap{
		Keys: slices.Collect(maps.Keys(m.keys)), Serial: true,
		Reconcile: func(ctx context.Context, pass *function.Pass, key string) error { return p.settle(ctx, pass, in, key) },
	}, nil
}

// settle reconciles a key. A source brings real writes back as events. In a plan
// and in a command none does, so settle then follows them itself.
func (p *program) settle(ctx context.Context, pass *function.Pass, in *world, first string) error {
	follows := in.overlay != nil || pass.Deadline.IsZero()
	last, passes, failures := map[string]attempt{}, map[string]int{}, map[string]int{}
	for pending, total := []string{first}, 0; len(pending) > 0; total++ {
		key := pending[0]
		pending = pending[1:]
		if failures[key] == maxFailures {
			continue
		}
		passes[key]++
		if passes[key] > maxPasses || total > maxFollowed {
			pass.Note("%s was still changing after %d passes, and may keep waking itself", first, maxPasses)
			break
		}
		done := p.reconcileAsAsked(ctx, pass, in, key)
		last[key] = done
		failures[key]++
		if done.err == nil {
			failures[key] = 0
		}
		if !follows || len(done.edits) == 0 {
			continue
		}
		woken, err := p.wokenBy(ctx, in, key, done.edits)
		if err != nil {
			return fmt.Errorf("follow its writes: %w", err)
		}
		woken = slices.DeleteFunc(woken, func(key string) bool { return slices.Contains(pending, key) })
		pending = append(pending, woken...)
	}
	return p.conclude(pass, in, first, last)
}

// conclude takes each key's last pass for its result.
func (p *program) conclude(pass *function.Pass, in *world, first string, last map[string]attempt) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(last)) {
		done := last[key]
		delay := done.result.RequeueAfter
		if done.wantsRequeue() {
			delay = requeueDelay
		}
		if in.overlay != nil && done.err != nil && strings.HasPrefix(done.err.Error(), "panic: ") {
			pass.Note("%s panicked. In a plan, no admission webhook has given its defaults to the objects that the plan made", key)
		}
		switch {
		case done.err != nil && key != first:
			errs = append(errs, fmt.Errorf("%s: %w", key, done.err))
		case done.err != nil:
			errs = append(errs, done.err)
		case delay > 0:
			pass.WakeKeyAt(key, pass.Now().Add(delay))
		}
	}
	return function.Join(errs...)
}

func (a attempt) wantsRequeue() bool {
	return a.err == nil && a.result.RequeueAfter <= 0 && a.result.Requeue //nolint:staticcheck // Programs still return it.
}

// reconcileAsAsked reconciles a key, and again for as long as it asks to be soon.
// The attempt that it returns is the last, with the edits of all.
func (p *program) reconcileAsAsked(ctx context.Context, pass *function.Pass, in *world, key string) attempt {
	var edits []apicall.Edit
	var waited time.Duration
	for passes, backoffs := 1, 0; ; passes++ {
		done := p.reconcileOnce(ctx, pass, in, key)
		if len(done.edits) > 0 {
			backoffs = 0
		}
		edits = append(edits, done.edits...)
		done.edits = edits
		delay := done.result.RequeueAfter
		switch {
		case (done.wantsRequeue() || apierrors.IsConflict(done.err)) && backoffs < maxBackoffs:
			delay = firstBackoff << backoffs
			backoffs++
		// Waiting changes nothing in a plan, and would keep a sweep from its other keys.
		case done.err != nil, delay <= 0, delay > shortDelay, in.overlay != nil, pass.InSweep:
			return done
		}
		waited += delay
		if passes == maxPasses || waited > waitBudget || ctx.Err() != nil {
			return done
		}
		if err := pass.Sleep(ctx, delay); err != nil {
			return done
		}
	}
}

// wokenBy gives the keys that the events of a pass's writes would. The key itself
// is among them even if nothing watches what it wrote, since a sweep would bring it back.
func (p *program) wokenBy(ctx context.Context, in *world, key string, edits []apicall.Edit) ([]string, error) {
	m := p.newMapping(in)
	for _, edit := range edits {
		if err := m.event(ctx, hintOf(edit)); err != nil {
			return nil, err
		}
		if !in.echoes.isLooping(edit.Object) {
			m.keys[key] = true
		}
	}
	delete(m.keys, function.AllKeys)
	return m.sortedKeys(), nil
}

// hintOf is the event that the quiet source would send.
func hintOf(edit apicall.Edit) sources.Hint {
	metadataOf := func(object *apicall.Object) *sources.Metadata {
		if object == nil {
			return nil
		}
		return &sources.Metadata{Labels: object.GetLabels(), Owners: object.GetOwnerReferences()}
	}
	switch edit.Verb {
	case kube.Create:
		return sources.Hint{Action: function.Add, Object: edit.Object, Metadata: metadataOf(edit.After)}
	case kube.Delete:
		return sources.Hint{Action: function.Delete, Object: edit.Object, Metadata: metadataOf(edit.Before)}
	}
	hint := sources.Hint{Action: function.Update, Object: edit.Object, Metadata: metadataOf(edit.After)}
	if before := metadataOf(edit.Before); !reflect.DeepEqual(before, hint.Metadata) {
		hint.Previous = before
	}
	return hint
}
