package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// wake does what the record says is owed and due. The event says only that
// something may be, and the source repeats it while that is so.
func (e *Engine) wake(ctx context.Context, hint sources.Hint) (Result, error) {
	stored, err := record.Read(ctx, e.runtime.Cluster, e.runtime.Namespace, e.Name)
	if err != nil {
		return Result{Function: e.Name}, fmt.Errorf("cannot read the timers: %w", err)
	}
	due := stored.Timers.Due(e.runtime.Clock.Now())

	var keys []string
	owesSweep := (e.isMeantFor(hint) && stored.SweptBy != hint.Revision) ||
		due.Of(function.AllKeys).Key != "" || due.Of(record.RestOfSweep).Key != ""
	if owesSweep {
		if _, sweeping := e.claims.LoadOrStore(function.AllKeys, true); !sweeping {
			defer e.claims.Delete(function.AllKeys)
			keys = append(keys, function.AllKeys)
		}
	}
	if slices.ContainsFunc(due, func(timer record.Timer) bool {
		_, claimed := e.claims.Load(timer.ID())
		return !claimed && (!isOwnKey(timer.Key) || timer.Key == record.LaterTimers)
	}) {
		keys = append(keys, dueKeys)
	}
	result, err := e.HandleKeys(ctx, keys, hint, false)
	result.Keys = []string{dueKeys}
	result.ReviewLetters = result.ReviewLetters || due.Of(record.DeadLetters).Key != ""
	return result, err
}

// revision is the process's own. A process that was deployed without one takes the event's.
func (e *Engine) revision(hint sources.Hint) string { return cmp.Or(e.runtime.Revision, hint.Revision) }

// isMeantFor reports whether the quiet source sent an event for this revision.
// Until Knative has moved the traffic, an older one gets it.
func (e *Engine) isMeantFor(hint sources.Hint) bool {
	return hint.Revision != "" && hint.Revision == e.revision(hint)
}

// acknowledge tells the source that an event's work is done, or is owed in the
// record. Until it hears that, it sends the event again.
func (e *Engine) acknowledge(ctx context.Context, hint sources.Hint) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockWait)
	defer cancel()
	_, err := e.receipts.join(ctx, scopedKey{}, hint, func(hints []sources.Hint) (Result, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.runtime.Timeout)
		defer cancel()
		return Result{}, record.WriteReceipts(ctx, e.runtime.Cluster, e.runtime.Namespace, e.Name, eventIDs(hints))
	})
	if err != nil {
		e.runtime.Log.WarnContext(ctx, "could not write a receipt, so the event may come again", "error", err)
	}
}
