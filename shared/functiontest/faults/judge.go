package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/sources"
)

// compare holds a case's ending against the runs without its fault.
func (c *trials) compare(i injection, end ending) []Finding {
	found, sweeps := c.differences(i, end)
	if len(found) > 0 && !c.learned {
		c.learnVolatile()
		found, sweeps = c.differences(i, end)
	}
	if end.sweeps > sweeps+1 {
		c.t.Errorf("%s: it took %d sweeps to finish the work, and %d without the fault. Do all of a key's work in one pass.", i, end.sweeps, sweeps)
	}
	masked := end.without(c.volatile)
	for n := range found {
		found[n].Delivered, found[n].Settled = masked.delivered, masked.settled
	}
	return found
}

// differences also gives how many sweeps wrote without the fault.
func (c *trials) differences(i injection, end ending) (found []Finding, sweeps int) {
	end = end.without(c.volatile)
	if !i.changesInputs() {
		plain := c.plain.without(c.volatile)
		found = append(end.compare(plain), end.lateness(plain)...)
		if !i.takesRecord() {
			found = append(found, end.lostTimers(plain)...)
		}
		return found, plain.sweeps
	}
	// A change in the midst of a delivery may count as before it for one
	// object, and as after it for another.
	before := c.withChange(changedRun{i, false}).without(c.volatile)
	if len(end.compare(before)) == 0 {
		return nil, before.sweeps
	}
	after := c.withChange(changedRun{i, true}).without(c.volatile)
	return end.compare(before, after), max(before.sweeps, after.sweeps)
}

// learnVolatile repeats the run without faults, to find what differs by itself.
func (c *trials) learnVolatile() {
	c.learned = true
	// Times in whole seconds must differ too.
	time.Sleep(time.Until(c.plainEnded.Truncate(time.Second).Add(time.Second)))
	known := maps.Clone(c.volatile)
	require.NoError(c.t, c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
		s.send(hint)
		again := s.finish()
		c.volatile.learn(c.plain.delivered, again.delivered)
		c.volatile.learn(c.plain.settled, again.settled)
		for _, name := range slices.Sorted(maps.Keys(c.plain.settled)) {
			if _, exists := again.settled[name]; !exists {
				c.t.Errorf("%s exists in one run without faults, and not in the next. %s", name, unstableNames)
			}
		}
	}))
	for path := range c.volatile {
		if !known[path] {
			c.tally.add(1, "left out: the value of "+path+", which differs between runs without faults")
		}
	}
}

const unstableNames = "Runs can be compared only if names are the same in each: " +
	"derive a name from other names or from Pass.Now, or use generateName."

func (c *trials) judge(i injection, found []Finding) {
	var counted []string
	for _, finding := range found {
		finding.Scenario, finding.Sweep, finding.Fault, finding.At = c.scenario.Name, c.sweep, i.fault, i.at.call()
		finding.Warm, finding.Case = i.warm, found
		reason, err := c.excuse(finding)
		line := fmt.Sprintf("excused: cases with %s: %s", finding.Problem, reason)
		switch {
		case err != nil:
			c.t.Errorf("%s: %s\n%v", i, finding, err)
		case reason == "":
			c.report(i, finding)
		case !slices.Contains(counted, line):
			counted = append(counted, line)
			c.tally.add(1, line)
		}
	}
}

// report explains a problem once, since one defect shows in many cases.
func (c *trials) report(i injection, finding Finding) {
	summary := fmt.Sprintf("%s: %s", finding.Problem, finding.Object)
	if slices.Contains(c.explained, summary) {
		c.t.Errorf("%s: likewise %s", i, summary)
		return
	}
	c.explained = append(c.explained, summary)
	c.t.Errorf("%s: %s\nIf this is meant to be, give the Matrix an Excuse.", i, finding)
}

func (c *trials) withChange(run changedRun) ending {
	at := run.change.at
	run.change.warm = false
	run.change.at = site{group: at.group, resource: at.resource, namespace: at.namespace, name: at.name, outside: at.outside}
	if _, known := c.changed[run]; !known {
		require.NoError(c.t, c.replay(c.t, c.delivery, func(s *stage, hint sources.Hint) {
			if !run.after {
				s.change(run.change)
			}
			s.send(hint)
			if run.after {
				s.change(run.change)
			}
			c.changed[run] = s.finish()
		}))
	}
	return c.changed[run]
}
