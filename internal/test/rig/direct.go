package rig

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Director stands between a scenario and one of its deliveries, which deliver
// makes. The fault matrix uses it to stop a scenario part of the way through.
type Director func(hint sources.Hint, deliver func() Outcome) Outcome

// Direct hands each later [World.Send] or [World.Deliver] to a director, with no
// plan before it, unless another delivery is under way.
func (w *World) Direct(director Director) { w.director = director }

func (w *World) directed(hint sources.Hint, deliver func() Outcome) Outcome {
	if w.director == nil || w.IsDelivering() {
		return deliver()
	}
	return w.director(hint, deliver)
}

// Race runs n racers at once. Under a director they take turns, since its replays
// of a scenario can be compared only if each reaches the same world.
func (w *World) Race(n int, racer func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { racer(i) })
		if w.director != nil {
			group.Wait()
		}
	}
	group.Wait()
}

// IsDelivering reports whether a delivery is under way, as it is within a hook.
func (w *World) IsDelivering() bool { return w.sending.Load() > 0 }

// Deliveries counts the events sent so far, in any way.
func (w *World) Deliveries() int { return int(w.sent.Load()) }

// StartThrough makes a process whose calls go to intercept and to no hook. A
// call that is sent on runs to its end whatever the deadline, so that no write
// can land after its caller has been told of a failure.
func (w *World) StartThrough(intercept Interceptor) *Process {
	w.Helper()
	p := w.Start()
	p.tap.through = intercept
	return p
}

// Kinds are those that the test or the function may have made objects of.
func (w *World) Kinds() []kube.Kind {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.kinds), func(a, b kube.Kind) int { return strings.Compare(a.String(), b.String()) })
}

// InCluster is false for an object outside Kubernetes, such as a cloud's.
func (w *World) InCluster(ref kube.Ref) bool {
	return slices.ContainsFunc(w.Kinds(), func(kind kube.Kind) bool {
		return kind.APIVersion() == ref.APIVersion && kind.Name == ref.Kind
	})
}
