package engine

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"lull.dev/lull/shared/kube"
)

// An object's allowance is a token bucket, kept as the time at which it will be
// full again. Each cost is the time that the bucket takes to earn it back.
const (
	// repeatCost is paid by a write that does again what we had already done.
	repeatCost = 20 * time.Second
	// stepCost is paid by a write that follows on from our last one, as when a
	// node flaps. It only bounds a function that keeps waking itself.
	stepCost = repeatCost / 50
	// allowance is ten repeats, the first write included.
	allowance = 10 * repeatCost
	// reserve lets steps go on while repeats are put off, and lets a replacement
	// that has begun with a delete reach its create.
	reserve = 3 * repeatCost

	// An object is remembered for so long after a write, and so many objects.
	remembered    = 10 * time.Minute
	maxRemembered = 4096
	maxFields     = 32
)

// brake limits how often a function writes one object.
type brake struct {
	mu      sync.Mutex
	objects *lru.Cache
	seed    maphash.Seed
}

// written is what the brake remembers of one object.
type written struct {
	at, full time.Time
	verb     kube.Verb
	refused  bool
	// deleted lasts from our delete, or our removal of a finalizer, to our create.
	deleted bool
	// toFinish counts the writes that may still belong to a repeat: after a
	// delete a patch of finalizers and a create, and after a create its status.
	toFinish int
	// owners is a hash of the owners that we last created the object with.
	owners uint64
	// values has a hash of what we last set, by a hash of its path.
	values map[uint64]uint64
}

// isFinishedBy reports whether a write completes the last repeat. It is then
// paid for as one, but may dip into the reserve.
func (w *written) isFinishedBy(verb kube.Verb) bool {
	return w.toFinish > 0 && !w.refused && (verb == kube.Patch || verb == kube.Create && w.deleted)
}

func newBrake() *brake {
	return &brake{objects: lru.New(maxRemembered), seed: maphash.MakeSeed()}
}

// charge is the brake's answer about one write.
type charge struct {
	// repeat is true if the write does again what we had already done.
	repeat bool
	// full is when the allowance will be whole again.
	full time.Time
	// wait is zero if the write may go ahead, and has then been paid for.
	wait time.Duration
}

// draw pays for a write if it can. shared is what other copies, or an earlier
// process, have left of the allowance. A write that is excused counts as a step,
// unless the last one was refused.
func (b *brake) draw(now time.Time, change kube.Change, shared time.Time, excused bool) charge {
	b.mu.Lock()
	defer b.mu.Unlock()
	object := b.recall(now, change.Object)
	undone := b.isUndone(object, change) || object.verb == "" && shared.After(now)
	finishing := object.isFinishedBy(change.Verb)
	repeat := object.refused || finishing || undone && !excused
	cost, limit := stepCost, allowance
	if repeat {
		cost = repeatCost
	}
	if !repeat || finishing {
		limit += reserve
	}
	full := latest(now, object.full, shared)
	if wait := full.Add(cost).Sub(now) - limit; wait > 0 {
		return charge{repeat: repeat, full: full, wait: wait}
	}
	object.at, object.full = now, full.Add(cost)
	switch {
	case change.Verb == kube.Delete && repeat:
		object.toFinish = 2
	case change.Verb == kube.Create && repeat:
		object.toFinish = 1
	case finishing:
		object.toFinish--
	default:
		object.toFinish = 0
	}
	return charge{repeat: repeat, full: object.full}
}

// isUndone reports whether another writer seems to have undone our last write.
func (b *brake) isUndone(object *written, change kube.Change) bool {
	switch change.Verb {
	case kube.Create:
		// A child that went with its owner, and comes back with the next, was not undone.
		return object.verb != "" && !object.deleted && (object.owners == 0 || object.owners == b.ownersIn(change))
	case kube.Delete:
		return object.verb != ""
	}
	return slices.ContainsFunc(change.Fields, func(field kube.Field) bool {
		left, ours := object.values[maphash.String(b.seed, field.Path)]
		return ours && left != maphash.Bytes(b.seed, field.From)
	})
}

// ownersIn hashes the owner references that a create sets. It is zero for none.
func (b *brake) ownersIn(change kube.Change) uint64 {
	var hash uint64
	for _, field := range change.Fields {
		if strings.HasPrefix(field.Path, "metadata.ownerReferences") {
			hash += maphash.Bytes(b.seed, field.To)
		}
	}
	return hash
}

// remember notes a write that was made or refused.
func (b *brake) remember(now time.Time, change kube.Change, refused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	object := b.recall(now, change.Object)
	object.refused = refused
	if refused {
		return
	}
	object.verb = change.Verb
	switch {
	case change.Verb == kube.Delete, slices.ContainsFunc(change.Fields, removesFinalizer):
		object.deleted = true
	case change.Verb == kube.Create:
		object.deleted, object.owners = false, b.ownersIn(change)
	}
	if change.Verb != kube.Patch || len(object.values) >= maxFields {
		clear(object.values)
	}
	for _, field := range change.Fields[:min(len(change.Fields), maxFields)] {
		object.values[maphash.String(b.seed, field.Path)] = maphash.Bytes(b.seed, field.To)
	}
}

func removesFinalizer(field kube.Field) bool {
	return field.Path == "metadata.finalizers" && len(field.To) < len(field.From)
}

func (b *brake) recall(now time.Time, ref kube.Ref) *written {
	if value, known := b.objects.Get(ref); known {
		if object := value.(*written); now.Sub(object.at) < remembered {
			return object
		}
	}
	object := &written{at: now, values: map[uint64]uint64{}}
	b.objects.Add(ref, object)
	return object
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}
