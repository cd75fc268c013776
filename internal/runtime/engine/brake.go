package engine

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"lull.dev/lull/shared/kube"
)

// The brake has a token bucket for each object, kept as the time at which it will
// be full again. A cost is the time that the bucket takes to earn it back.
const (
	// repeatCost is for a write that follows one of ours that was undone or refused.
	repeatCost = 20 * time.Second
	// stepCost is for any other write. It stops a function that keeps waking
	// itself, and lets one follow a node that flaps.
	stepCost = repeatCost / 50
	// allowance is how far a repeat may drain the bucket.
	allowance = 10 * repeatCost
	// A replacement takes up to this many writes after its delete: a patch of the
	// finalizers, a create and a patch of the status.
	maxFollowUps = 3
	// reserve is how much further other writes may drain it, so that the brake
	// never leaves an object deleted that was to be replaced.
	reserve = maxFollowUps * repeatCost

	// These bound how long, and how much, a process remembers of its writes.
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
	// verb is that of our last write, and empty before the first.
	verb    kube.Verb
	refused bool
	// deleted lasts from our delete, or our removal of a finalizer, to our create.
	deleted bool
	// followUps is how many more writes may belong to the last repeat. Each costs as much.
	followUps int
	// values has a hash of what we last set, by a hash of its path.
	values map[uint64]uint64
}

func newBrake() *brake {
	return &brake{objects: lru.New(maxRemembered), seed: maphash.MakeSeed()}
}

// charge is the brake's answer about one write.
type charge struct {
	// repeat is true if the write costs repeatCost.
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
	// A new process takes a bucket that others have drawn on for a fight.
	undone := b.isUndone(object, change) || (object.verb == "" && shared.After(now))
	cost, limit, followUps := stepCost, allowance+reserve, 0
	switch {
	case object.refused || (undone && !excused):
		cost, limit, followUps = repeatCost, allowance, followUpsOf(change.Verb)
	case object.followUps > 0 && change.Verb != kube.Delete:
		cost, followUps = repeatCost, object.followUps-1
	}
	repeat, full := cost == repeatCost, latest(now, object.full, shared)
	if wait := full.Add(cost).Sub(now) - limit; wait > 0 {
		return charge{repeat: repeat, full: full, wait: wait}
	}
	object.at, object.full, object.followUps = now, full.Add(cost), followUps
	return charge{repeat: repeat, full: object.full}
}

func followUpsOf(verb kube.Verb) int {
	switch verb {
	case kube.Delete:
		return maxFollowUps
	case kube.Create:
		return 1 // Its status.
	}
	return 0
}

// isUndone reports whether another writer seems to have undone our last write.
func (b *brake) isUndone(object *written, change kube.Change) bool {
	switch change.Verb {
	case kube.Create:
		return object.verb != "" && !object.deleted
	case kube.Delete:
		return object.verb != ""
	}
	return slices.ContainsFunc(change.Fields, func(field kube.Field) bool {
		left, ours := object.values[maphash.String(b.seed, field.Path)]
		return ours && left != maphash.Bytes(b.seed, field.From)
	})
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
		object.deleted = false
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
