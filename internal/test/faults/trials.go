package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/runtime/record"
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
	changed   map[changedRun]ending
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

func (c *trials) run() {
	var calls []observed
	require.NoError(c.t, c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
		first := s.deliver(hint, nil)
		s.redeliver(hint, first.status)
		calls, c.writeless, c.plain = first.calls, s.written() == 0, s.finish()
	}))
	c.tally.add(1, "run: deliveries")
	c.changed, c.deadline = map[changedRun]ending{}, max(leastDeadline, c.deadline/2)
	pending, misses := c.casesOf(c.delivery, calls), map[injection]int{}
	for len(pending) > 0 {
		var last verdict
		err := c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
			for restore := s.checkpoint(); ; restore() {
				if last = c.attempt(s, hint, pending[0]); s.Failed() || !last.untouched || len(pending) == 1 {
					return
				}
				pending = c.conclude(pending, last, misses)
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
	switch i := pending[0]; {
	case v.missed && i.fault == Hangs && c.deadline < patience:
		c.deadline *= 2
		return pending
	case v.missed && misses[i] < maxMisses:
		misses[i]++
		return pending
	case v.missed:
		c.t.Errorf("%s: the call was made without faults, and not in %d more tries", i, maxMisses+1)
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
	restore := func() {}
	if i.fault == Hangs {
		restore = s.within(c.deadline)
	}
	first := s.deliver(hint, i.aim)
	if restore(); first.struck.fault == "" {
		return verdict{missed: true, untouched: s.written() == 0}
	}
	unchanged := func() bool { return s.written() == 0 && !i.changesInputs() }
	// A function has no memory, so a redelivery to the same world is the plain run.
	if unchanged() && isRetryable(first.status) && !s.recordWritten && !i.at.isRecord() {
		return verdict{untouched: true}
	}
	status := s.redeliver(hint, first.status)
	switch {
	case unchanged() && c.writeless:
		return verdict{untouched: true}
	case i.fault == Overtaken:
		return verdict{found: s.checkLastWord(hint, status, first.rivalWrote)}
	}
	return verdict{end: new(s.finish())}
}

func (s *stage) checkLastWord(hint sources.Hint, status int, rivalWrote bool) (found []Finding) {
	before := s.written()
	if s.deliver(hint, nil); !isRetryable(status) && s.written() > before {
		if found = []Finding{{Problem: LastWord, Object: s.writes[before].call().String()}}; rivalWrote {
			s.Errorf("the older invocation overwrote the newer: the event, sent again, made %s", found[0].Object)
		}
	}
	s.settle()
	return found
}

// checkpoint gives a function that puts the record and the clock back.
func (s *stage) checkpoint() (restore func()) {
	at := site{resource: kube.Leases.Plural, namespace: rig.Namespace, name: record.Name(s.Function.Name)}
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
		if s.recordWritten = false; content(s.read(at)) != content(lease) {
			s.change(injection{Deleted, at})
			create(s.World, object{kube.Leases.Kind, lease})
		}
	}
}

func (c *trials) compare(i injection, end ending) []Finding {
	found := append(end.compare(c.plain), end.lateness(c.plain)...)
	sweeps := c.plain.sweeps
	if i.changesInputs() {
		// A change in the midst of a delivery may count as before it for one
		// object, and as after it for another.
		before := c.withChange(changedRun{i, false})
		if sweeps, found = before.sweeps, end.compare(before); len(found) > 0 {
			after := c.withChange(changedRun{i, true})
			sweeps, found = max(sweeps, after.sweeps), end.compare(before, after)
		}
	}
	if end.sweeps > sweeps+1 {
		c.t.Errorf("%s: %d sweeps wrote, and %d without the fault", i, end.sweeps, sweeps)
	}
	return found
}

func (c *trials) judge(i injection, found []Finding) {
	var excuses []string
	for _, finding := range found {
		finding.Scenario, finding.Sweep, finding.Fault, finding.At = c.scenario.Name, c.sweep, i.fault, i.at.call()
		if finding.Case = found; c.Excuse == nil || c.Excuse(finding) == "" {
			c.t.Errorf("%s: %s", i, finding)
		} else if excuse := fmt.Sprintf("within the rules: cases with %s: %s", finding.Problem, c.Excuse(finding)); !slices.Contains(excuses, excuse) {
			excuses = append(excuses, excuse)
			c.tally.add(1, excuse)
		}
	}
}

func (c *trials) withChange(run changedRun) ending {
	at := run.change.at
	run.change.at = site{resource: at.resource, namespace: at.namespace, name: at.name, outside: at.outside}
	if _, known := c.changed[run]; !known {
		require.NoError(c.t, c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
			if !run.after {
				s.change(run.change)
			}
			if s.redeliver(hint, s.deliver(hint, nil).status); run.after {
				s.change(run.change)
			}
			c.changed[run] = s.finish()
		}))
	}
	return c.changed[run]
}
