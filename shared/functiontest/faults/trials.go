package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	leastDeadline = 25 * time.Millisecond
	maxMisses     = 3
)

// trials are the cases of one delivery.
type trials struct {
	*matrix
	t *testing.T
	delivery

	// plain is the run without faults, and writeless says that its delivery wrote nothing.
	plain     ending
	writeless bool
	// plainEnded is in real time, and learned says that the run has been repeated.
	plainEnded time.Time
	learned    bool
	// failsWarm says that the scenario does not get this far in a warm process.
	failsWarm bool
	// explained are the problems that have been reported in full.
	explained []string
	changed   map[changedRun]ending
	// endings are by the situation that a first invocation left. A new process
	// remembers nothing, so cold cases that leave the same one end alike.
	endings map[[sha256.Size]byte]ending
}

// changedRun is a run without faults, in which an object is deleted or
// recreated before or after the delivery.
type changedRun struct {
	change injection
	after  bool
}

// verdict is what one attempt at a case came to.
type verdict struct {
	missed bool
	// end is nil if there is nothing to compare.
	end *ending
	// found are the findings that need no comparison.
	found []Finding
	// untouched means that the world is as it was, and can serve the next case.
	untouched bool
}

// runPlain makes the run without faults, and returns its first invocation's calls.
func (c *trials) runPlain() (calls []observed) {
	c.changed, c.endings = map[changedRun]ending{}, map[[sha256.Size]byte]ending{}
	require.NoError(c.t, c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
		first := s.deliver(hint, nil)
		left := s.situation(first.status)
		s.redeliver(hint, first.status)
		calls, c.writeless = first.calls, s.written() == 0
		for n := range calls {
			calls[n].builtIn = calls[n].succeeded && s.isBuiltIn(calls[n].site)
		}
		c.plain = s.finish()
		c.endings[left] = c.plain
	}))
	c.plainEnded = time.Now()
	return calls
}

func (c *trials) run() {
	calls := c.runPlain()
	c.tally.add(1, "run: deliveries")
	c.deadline = max(leastDeadline, c.deadline/2)
	c.runCases(append(c.casesOf(c.delivery, calls), c.fightsOf(c.delivery, calls)...))
}

func (c *trials) runCases(pending []injection) {
	warm := slices.DeleteFunc(slices.Clone(pending), func(i injection) bool { return !i.warm })
	pending = slices.DeleteFunc(pending, func(i injection) bool { return i.warm })
	for _, i := range warm {
		// In a soak, the same case is cold already.
		if cold := (injection{fault: i.fault, at: i.at}); !c.runWarm(i) && !slices.Contains(pending, cold) {
			pending = append(pending, cold)
		}
	}
	c.runCold(pending)
}

// runWarm reports false if a warm process does not get as far as the case's call.
func (c *trials) runWarm(i injection) (struck bool) {
	if c.failsWarm {
		return false
	}
	d, reached := c.delivery, false
	d.warm = true
	var v verdict
	err := c.replay(c.t, d, func(s *stage, hint sources.Hint) {
		if reached = !s.Failed(); reached {
			v = c.attempt(s, hint, i)
		}
	})
	switch {
	case !reached:
		c.failsWarm = true
		c.judge(injection{warm: true}, []Finding{{Problem: Remembered, Object: c.scenario.Name, Got: err.Error()}})
		return false
	case err != nil:
		c.t.Errorf("%s: %v", i, err)
		return true
	case v.missed:
		c.tally.add(1, "left out: warm cases at a call that only a cold process makes")
		c.judge(injection{warm: true}, c.compare(injection{warm: true}, *v.end))
		return false
	}
	c.tally.add(1, "run: cases in a warm process")
	c.tally.add(min(1, c.index-1), "run: cases in a warm process that had served earlier deliveries")
	c.conclude([]injection{i}, v, nil)
	return true
}

func (c *trials) runCold(pending []injection) {
	c.deadline = max(leastDeadline, c.deadline)
	misses := map[injection]int{}
	for len(pending) > 0 {
		var last verdict
		err := c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
			restore := s.checkpoint()
			for {
				last = c.attempt(s, hint, pending[0])
				if s.Failed() || !last.untouched || len(pending) == 1 {
					return
				}
				pending = c.conclude(pending, last, misses)
				restore()
			}
		})
		if err != nil {
			c.t.Errorf("%s: %v", pending[0], err)
			last = verdict{}
		}
		pending = c.conclude(pending, last, misses)
	}
}

// conclude judges the first of the pending cases, and returns those that remain.
func (c *trials) conclude(pending []injection, v verdict, misses map[injection]int) []injection {
	i := pending[0]
	switch {
	case v.missed && i.fault == Hangs && c.deadline < patience:
		c.deadline *= 2
		return pending
	case v.missed && misses[i] < maxMisses:
		misses[i]++
		return pending
	case v.missed:
		c.t.Errorf("%s: the call was made without faults, and not in %d more tries. %s", i, maxMisses+1, unstableNames)
	default:
		if i.fault == Hangs {
			c.deadline = max(leastDeadline, c.deadline*3/4)
		}
		c.tally.add(1, "run: cases")
		c.tally.add(1, "run: cases where "+string(i.fault))
		if v.end != nil {
			v.found = c.compare(i, *v.end)
		}
		c.judge(i, v.found)
	}
	return pending[1:]
}

func (c *trials) attempt(s *stage, hint sources.Hint, i injection) verdict {
	if i.fault.isFight() {
		found, fought := s.fight(hint, i)
		c.countFight(i, fought)
		return verdict{found: s.withState(found)}
	}
	restore := func() {}
	if i.fault == Hangs {
		restore = s.within(c.deadline)
	}
	first := s.deliver(hint, i.aim)
	restore()
	missed := first.struck.fault == ""
	if i.warm && (missed || i.fault != Overtaken) {
		s.redeliver(hint, first.status)
		return verdict{missed: missed, end: new(s.finish())}
	}
	if missed {
		return verdict{missed: true, untouched: s.written() == 0}
	}
	unchanged := func() bool { return s.written() == 0 && !i.changesInputs() }
	switch {
	// A new process remembers nothing, so a redelivery to the same world is the plain run.
	case unchanged() && isRetryable(first.status) && !s.recordWritten && !i.at.isRecord():
		return verdict{untouched: true}
	case i.fault == Overtaken:
		return verdict{found: s.checkLastWord(hint, first)}
	case !i.changesInputs() && !c.writeless:
		return verdict{end: new(c.endingOf(s, hint, first.status))}
	}
	s.redeliver(hint, first.status)
	if unchanged() && c.writeless {
		return verdict{untouched: true, found: s.withState(c.idleTimersLost(s, i))}
	}
	return verdict{end: new(s.finish())}
}

// endingOf redelivers and sweeps, unless an earlier case did so from the same situation.
func (c *trials) endingOf(s *stage, hint sources.Hint, status int) ending {
	left := s.situation(status)
	if end, known := c.endings[left]; known {
		c.tally.add(1, "run: cases that left the world, the record and the answer of an earlier one")
		return end
	}
	s.redeliver(hint, status)
	c.endings[left] = s.finish()
	return c.endings[left]
}

// situation is all that an invocation leaves for its redelivery and the sweeps.
func (s *stage) situation(status int) [sha256.Size]byte {
	var writes []string
	for _, write := range s.writes {
		writes = append(writes, write.String())
	}
	slices.Sort(writes)
	stored := s.Record()
	kept := []any{stored.Paused, stored.Lock != nil, len(stored.Problems), len(stored.Brakes), s.timers()}
	if stored.Cursor != nil {
		cursor := *stored.Cursor
		cursor.Events = make([]string, len(cursor.Events)) // The ids are random.
		kept = append(kept, cursor)
	}
	return sha256.Sum256(fmt.Append(nil, isRetryable(status), s.state(), writes, kept))
}

// idleTimersLost judges a case in which no object was written.
func (c *trials) idleTimersLost(s *stage, i injection) []Finding {
	if len(c.plain.timers.due) == 0 || i.takesRecord() {
		return nil
	}
	return ending{delivered: c.plain.delivered, timers: s.timers()}.lostTimers(c.plain)
}

func (s *stage) checkLastWord(hint sources.Hint, first *invocation) (found []Finding) {
	status := s.redeliver(hint, first.status)
	s.redeliver(hint, first.rivalStatus)
	before, delivered := s.written(), s.state()
	s.deliver(hint, nil)
	if !isRetryable(status) && s.written() > before {
		write := s.writes[before].call().String()
		found = []Finding{{Problem: LastWord, Object: write, Delivered: delivered}}
		if first.rivalWrote {
			s.Errorf("the older invocation overwrote the newer: the event, sent again, made %s. %s", write, advice[LastWord])
		}
	}
	s.settle()
	return s.withState(found)
}

// withState adds the present state to findings that come from no ending.
func (s *stage) withState(found []Finding) []Finding {
	for i := range found {
		found[i].Settled = s.state()
		if found[i].Delivered == nil {
			found[i].Delivered = found[i].Settled
		}
	}
	return found
}

// checkpoint gives a function that puts the record and the clock back.
func (s *stage) checkpoint() (restore func()) {
	at := siteAt(kube.Leases.Kind, rig.Namespace, record.Name(s.Function.Name))
	now, lease := s.Clock.Now(), s.read(at)
	content := func(lease *unstructured.Unstructured) string {
		if lease == nil {
			return ""
		}
		text, _ := json.Marshal([]any{lease.GetAnnotations(), lease.Object["spec"]}) // It came from JSON.
		return string(text)
	}
	return func() {
		s.Clock.Set(now)
		s.recordWritten = false
		if content(s.read(at)) == content(lease) {
			return
		}
		s.change(injection{fault: Deleted, at: at})
		if lease != nil {
			create(s.World, object{kube.Leases.Kind, lease})
		}
	}
}
