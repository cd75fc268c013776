package faults

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"lull.dev/lull/internal/test/rig"
)

const (
	// maxDeliveries of a scenario get faults: each case replays all before it.
	maxDeliveries = 25
	// A delivery with more than maxAlike calls of one verb and resource gets
	// faults at the first, the middle and the last of them.
	maxAlike = 12
	// The record's calls are the engine's, and the same in every delivery. They
	// get faults in this many deliveries that write, and as many that do not.
	// A soak takes every write of a timer.
	maxRecordRounds = 2
	// A function may not answer a rival, as when it waits its turn. A verb and
	// resource gets so many tries for each fight that it should have.
	maxFightTries = 3
)

// matrix is every fault at every call of every delivery.
type matrix struct {
	Matrix
	t     *testing.T
	tally *tally
	// covered counts how often each shape has had every fault.
	covered map[coverage]int
	// fights counts those tried and those that came about, by fault and shape.
	fights map[fightKind]fightCount
	// deadline is for a call that hangs. It doubles while it is too short for the
	// call to be reached, so a slow machine only takes longer.
	deadline time.Duration
	volatile volatile
	// excused holds the reasons of the excuses that a case has needed.
	excused map[string]bool
}

// coverage tells a delivery with work to do from one with none: a fault can
// stop the first from writing, and make the second write.
type coverage struct {
	shape string
	idle  bool
}

type fightKind struct {
	fault Fault
	shape string
}

type fightCount struct{ tried, fought int }

func (s Matrix) newRun(t *testing.T) *matrix {
	return &matrix{
		Matrix: s, t: t, tally: newTally(t, s.Suite.Function.Name),
		covered: map[coverage]int{}, fights: map[fightKind]fightCount{}, volatile: volatile{}, excused: map[string]bool{},
	}
}

func (s Matrix) runMatrix(t *testing.T) {
	m := s.newRun(t)
	deliveries := m.distinctDeliveries()
	if len(deliveries) == 0 && !t.Failed() {
		t.Fatal("no scenario delivers an event, so there is no call to put a fault at")
	}
	// Earlier deliveries are cheaper to replay. The second goes before the first,
	// because at the first a warm process has nothing to remember yet.
	slices.SortStableFunc(deliveries, func(a, b delivery) int {
		return cmp.Or(cmp.Compare(max(a.index, 2), max(b.index, 2)), cmp.Compare(b.index, a.index))
	})
	for _, d := range deliveries {
		if !d.whole && !slices.ContainsFunc(d.shapes, func(shape string) bool { return m.covered[coverage{shape, d.idle}] == 0 }) {
			m.tally.add(1, "left out: deliveries with no new verb and resource (LULL_SOAK=1 runs them)")
			continue
		}
		t.Run(fmt.Sprint(d.scenario.Name, " ", d.index), func(t *testing.T) { (&trials{matrix: m, t: t, delivery: d}).run() })
	}
	m.requireFights()
	// A subtest, so that a -run for one delivery leaves it out.
	t.Run("excuses", func(t *testing.T) {
		for _, reason := range m.unusedExcuses(t) {
			t.Errorf("no case needs the excuse %q, not even its Example. Delete it, or correct the Example.", reason)
		}
	})
}

// requireFights fails if denials were tried and no fight came about, since
// nothing about them has then been checked. A function need not answer a rival.
func (m *matrix) requireFights() {
	var denials fightCount
	for kind, count := range m.fights {
		if kind.fault == Denied {
			denials.tried += count.tried
			denials.fought += count.fought
		}
	}
	if denials.tried > 0 && denials.fought == 0 {
		m.t.Error("the function never tried again a write that was denied. Decide each write from what is in the cluster, on every pass.")
	}
}

func (m *matrix) distinctDeliveries() (distinct []delivery) {
	seen := map[[sha256.Size]byte]bool{}
	for _, scenario := range m.Suite.Scenarios {
		large, whole := isNamed(scenario, m.Large), rig.Soak() || isNamed(scenario, m.Exhaustive)
		if large && !rig.Soak() {
			m.tally.add(1, "left out: large scenarios (LULL_SOAK=1 runs them)")
			continue
		}
		deliveries, indirect := m.survey(m.t, scenario)
		m.tally.add(1, "found: scenarios")
		m.tally.add(indirect, "left out: deliveries that a scenario makes within or beside another, or to a process that it keeps")
		for _, d := range deliveries {
			d.large, d.whole = large, whole
			switch {
			case seen[d.situation]:
				first := &distinct[slices.IndexFunc(distinct, func(other delivery) bool { return other.situation == d.situation })]
				first.whole = first.whole || whole
				m.tally.add(1, "left out: deliveries that repeat another's event, world and calls")
			case d.index > maxDeliveries:
				m.tally.add(1, fmt.Sprintf("left out: deliveries after a scenario's first %d", maxDeliveries))
			default:
				seen[d.situation], distinct = true, append(distinct, d)
			}
		}
	}
	return distinct
}

// casesOf lists the faults for a delivery's calls.
func (m *matrix) casesOf(d delivery, calls []observed) (cases []injection) {
	slices.SortFunc(calls, func(a, b observed) int { return cmp.Compare(a.String(), b.String()) })
	// A read of an object that exists can meet more faults than one that finds none.
	slices.SortStableFunc(calls, func(a, b observed) int { return cmp.Compare(len(m.faultsAt(b)), len(m.faultsAt(a))) })
	alike, passed := map[string]int{}, map[string]int{}
	for _, call := range calls {
		alike[call.shape()]++
	}
	for _, call := range calls {
		faults, key := m.faultsAt(call), coverage{call.shape(), d.idle}
		passed[key.shape]++
		count := alike[key.shape]
		switch {
		case d.large && !call.laterPage:
			m.tally.add(len(faults), "left out: cases in large scenarios, other than at a list's later pages")
		case count > maxAlike && !slices.Contains([]int{1, count / 2, count}, passed[key.shape]):
			m.tally.add(len(faults), "left out: cases at many like calls in one delivery, but for the first, middle and last")
		case rig.Soak() && call.isRecord() && call.purpose != storesTimers && m.covered[key] >= maxRecordRounds:
			m.tally.add(len(faults), "left out: cases at the record, whose calls are the engine's, after a few rounds of every fault")
		case (!d.whole || (!rig.Soak() && call.isRecord())) && m.covered[key] > 0:
			m.tally.add(len(faults), "left out: cases at a verb and resource that has had every fault (LULL_SOAK=1 runs them)")
		default:
			m.covered[key]++
			m.tally.add(1, "run: calls")
			for _, fault := range faults {
				switch i := (injection{fault: fault, at: call.site}); {
				case rig.Soak():
					cases = append(cases, i.coldAndWarm()...)
				case i.isLikeAnother() && !d.whole:
					m.tally.add(1, "left out: cases that are much like another at the same call (LULL_SOAK=1 runs them)")
				default:
					cases = append(cases, i.coldOrWarm())
				}
			}
		}
	}
	return cases
}

// fightsOf lists the fights over a delivery's writes: one of each kind for each
// verb and resource, and in a soak five.
func (m *matrix) fightsOf(d delivery, calls []observed) (cases []injection) {
	// A timer's ping does nothing once the timer has gone, so it cannot be repeated.
	if d.large || d.timer {
		return nil
	}
	wanted := 1
	if rig.Soak() {
		wanted = 5
	}
	taken := map[string]bool{}
	for _, call := range calls {
		if !call.succeeded || !call.isRepair() || call.nth > 1 || taken[call.shape()] {
			continue
		}
		taken[call.shape()] = true
		if call.outside {
			m.tally.add(1, "left out: fights over writes outside Kubernetes")
			continue
		}
		if !call.canBeFought() {
			m.tally.add(1, "left out: fights over creates with generateName, and over the server's own objects")
			continue
		}
		for _, fault := range []Fault{Undone, Denied} {
			count := m.fights[fightKind{fault, call.shape()}]
			if count.fought < wanted && count.tried < wanted*maxFightTries {
				cases = append(cases, injection{fault: fault, at: call.site})
			}
		}
	}
	return cases
}

func (m *matrix) countFight(i injection, fought bool) {
	kind := fightKind{i.fault, i.at.shape()}
	count := m.fights[kind]
	count.tried++
	if fought {
		count.fought++
		m.tally.add(1, fmt.Sprintf("run: fights over %q, where %s", kind.shape, i.fault))
	} else {
		m.tally.add(1, fmt.Sprintf("run: fights over %q that the function did not keep up", kind.shape))
	}
	m.fights[kind] = count
}
