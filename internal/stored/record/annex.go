package record

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// maxTimers bounds a function's timers. Past it, or past maxPackedTimers,
	// the latest become one timer for a sweep, in which their keys ask anew.
	maxTimers = 10_000
	// maxPackedTimers leaves room for the history within the 256 KiB of an object's annotations.
	maxPackedTimers = 190 << 10

	// The Lease holds so many timers, and so many bytes of history. When either is
	// full, part of it moves to the annex, which is thus seldom written.
	maxSoonTimers    = 48
	maxRecentHistory = 3 << 10
)

// annexName is the Lease that holds a function's later timers and older history.
// Every pass reads the function's own Lease, and few read this one.
func annexName(function string) string { return Name(function) + ".annex" }

// annex is that Lease as it was read.
type annex struct {
	// lease is nil if there is none.
	lease   *coordinationv1.Lease
	timers  Timers
	history History
}

func (s Stored) readAnnex(ctx context.Context, cluster *kube.Cluster) (*annex, error) {
	lease, err := kube.Leases.Get(ctx, cluster.NewClient(kube.Plan), s.namespace, annexName(s.function))
	if lease == nil {
		return &annex{}, err
	}
	return decodeAnnex(lease), nil
}

// overflows reports whether part of the record belongs in the annex.
func (r Record) overflows() bool {
	return len(r.Timers) > maxSoonTimers || len(r.History.newest(maxRecentHistory)) < len(r.History)
}

// join gives the whole record. What is in both places was being moved.
func (a *annex) join(r Record) Record {
	soon := r.Timers.ByKey()
	later := a.timers.Where(func(t Timer) bool { return soon[t.Key].ID() != t.ID() })
	r.Timers = r.Timers.Where(func(t Timer) bool { return t.Key != LaterTimers }).With(later...)

	older := slices.DeleteFunc(slices.Clone(a.history), r.History.has)
	all := slices.Concat(older, r.History)
	slices.SortStableFunc(all, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	r.History = all.newest(MaxHistoryBytes)
	return r
}

// split is the reverse of join.
func split(whole Record) (Record, annex) {
	var rest annex
	if len(whole.Timers) > maxSoonTimers {
		all := whole.Timers.within(maxTimers)
		for len(pack(all)) > maxPackedTimers {
			all = all.within(len(all) * 3 / 4)
		}
		soon := min(len(all)-1, maxSoonTimers/2)
		rest.timers = all[soon:]
		later := rest.timers.standIn(LaterTimers)
		if failing := slices.IndexFunc(rest.timers, Timer.IsFailing); failing >= 0 {
			later.Failure = rest.timers[failing].Failure
		}
		whole.Timers = all[:soon].With(later)
	}
	if len(whole.History.newest(maxRecentHistory)) < len(whole.History) {
		older := whole.History.divide()
		whole.History, rest.history = whole.History[older:], whole.History[:older]
	}
	return whole, rest
}

// divide says how many entries go to the annex. Those of one second stay
// together, since join takes equal entries in both places for one.
func (h History) divide() int {
	older := len(h) - len(h.newest(maxRecentHistory/3))
	for older < len(h) && h[older].Time.Equal(h[older-1].Time) {
		older++
	}
	if older < len(h) {
		return older
	}
	// More may follow in the last second, so that stays if it fits.
	last := slices.IndexFunc(h, func(e Entry) bool { return e.Time.Equal(h[older-1].Time) })
	if last >= len(h)-len(h.newest(maxRecentHistory)) {
		return last
	}
	return older
}

func (ts Timers) within(count int) Timers {
	if len(ts) <= count {
		return ts
	}
	return ts[:count-1].With(ts[count-1:].standIn(function.AllKeys))
}

// has reports whether an entry is in the history, or is a held one that a later entry stands for.
func (h History) has(entry Entry) bool {
	return slices.ContainsFunc(h, func(e Entry) bool { return reflect.DeepEqual(e, entry) || e.repeatsHeld(entry) })
}

// newest are the last entries that fit in so many bytes of JSON.
func (h History) newest(size int) History {
	for i, entry := range slices.Backward(h) {
		data, _ := json.Marshal(entry) // Plain fields always encode.
		if size -= len(data) + 1; size < 0 {
			return h[i+1:]
		}
	}
	return h
}

// writeWhole stores a record in both objects. No write spans the two, so the
// annex first gains what leaves the Lease, and only afterwards loses what has
// entered it. A death between the writes leaves a timer twice, and loses none.
func (s Stored) writeWhole(ctx context.Context, cluster *kube.Cluster, found *annex, whole Record) (Stored, error) {
	kept, wanted := split(whole)
	wereSoon, wereLater := Decode(s.Lease).Timers.ByKey(), found.timers.ByKey()
	gainsTimers := slices.ContainsFunc(wanted.timers, func(t Timer) bool { return wereSoon[t.Key].Key != "" || wereLater[t.Key] != t })
	gains := gainsTimers || (len(wanted.history) > 0 && !reflect.DeepEqual(found.history, wanted.history))
	if gains || len(found.timers) > len(wanted.timers) {
		kept.Moves++
	}

	var err error
	if gains {
		// The Lease that was read may be out of date, and lack what this write means to leave there.
		soon := kept.Timers.ByKey()
		both := annex{
			timers:  wanted.timers.With(found.timers.Where(func(t Timer) bool { return soon[t.Key].Key != "" })...),
			history: slices.Concat(wanted.history, slices.DeleteFunc(slices.Clone(found.history), func(e Entry) bool { return !kept.History.has(e) })),
		}
		if found, err = s.writeAnnex(ctx, cluster, found, both); err != nil {
			return s, err
		}
	}
	s, err = s.write(ctx, cluster, kept)
	if err == nil && len(found.timers) > len(wanted.timers) {
		_, _ = s.writeAnnex(ctx, cluster, found, wanted) // A timer that stays costs one harmless pass.
	}
	return s, err
}

func (s Stored) writeAnnex(ctx context.Context, cluster *kube.Cluster, found *annex, wanted annex) (_ *annex, err error) {
	if found.lease == nil {
		if err := s.reserve(ctx, cluster, annexName(s.function)); err != nil {
			return nil, err
		}
		return nil, errOutrun
	}
	client := cluster.NewClient(kube.Apply)
	wanted.lease, err = kube.Leases.Patch(ctx, client, found.lease, wanted.onto(found.lease, s.Lease.ResourceVersion), kube.Edit{})
	return &wanted, err
}
