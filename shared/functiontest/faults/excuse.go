package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lull.dev/lull/internal/test/trial"
)

// Excuse allows findings that are meant to be. Every field is required.
type Excuse struct {
	// Reason is counted and printed.
	Reason string
	// Covers picks the findings, by their problem, object, fault and call.
	Covers func(Finding) bool
	// Expect asserts the state of a finding that is covered, so that the excuse
	// hides no other defect. It fails the test if it would accept any state.
	Expect func(t testing.TB, f Finding)
	// Example has such a finding. A run that has met none tries it, and fails
	// if the excuse is still not needed.
	Example Case
}

// Case says where to look for a finding.
type Case struct {
	// Scenario is the first words of a scenario's name.
	Scenario string
	// Fault is empty for a [Remembered].
	Fault Fault
	// At is the first words of a call, such as "delete pods". Empty means any.
	At string
}

func (s Matrix) checkExcuses() error {
	for i, excuse := range s.Excuses {
		repeated := slices.ContainsFunc(s.Excuses[:i], func(other Excuse) bool { return other.Reason == excuse.Reason })
		if excuse.Reason == "" || repeated || excuse.Covers == nil || excuse.Expect == nil {
			return fmt.Errorf("the excuse %q needs a Covers, an Expect and a Reason of its own", excuse.Reason)
		}
		if excuse.Example.Scenario == "" || !s.hasScenario(excuse.Example.Scenario) {
			return fmt.Errorf("the excuse %q needs an Example whose Scenario starts a scenario's name", excuse.Reason)
		}
	}
	return nil
}

// excuse gives the reason of the first excuse that covers a finding and expects
// its state. If there is none, the error has the objections of those that cover it.
func (m *matrix) excuse(f Finding) (reason string, err error) {
	var objections []error
	for _, excuse := range m.Excuses {
		if !excuse.Covers(f) {
			continue
		}
		objection := excuse.judge(m.t, f)
		if objection == nil {
			m.excused[excuse.Reason] = true
			return excuse.Reason, nil
		}
		objections = append(objections, objection)
	}
	return "", errors.Join(objections...)
}

func (e Excuse) judge(t testing.TB, f Finding) error {
	expect := func(f Finding) error { return trial.Run(t, func(t testing.TB) { e.Expect(t, f) }) }
	if err := expect(f); err != nil {
		return fmt.Errorf("the excuse %q expects another state: %w", e.Reason, err)
	}
	if expect(f.spoilt()) == nil {
		return fmt.Errorf("the excuse %q accepts any state: have its Expect assert Got, Writes, Delivered or Settled", e.Reason)
	}
	return nil
}

// spoilt replaces each state that the fault led to with an empty object, which Expect must refuse.
func (f Finding) spoilt() Finding {
	const empty = "{}"
	emptied := func(objects map[string]string) map[string]string {
		spoilt := map[string]string{f.Object: empty}
		for name := range objects {
			spoilt[name] = empty
		}
		return spoilt
	}
	f.Got, f.Delivered, f.Settled = empty, emptied(f.Delivered), emptied(f.Settled)
	f.Writes, f.Case = slices.Clone(f.Writes), slices.Clone(f.Case)
	for i := range f.Writes {
		f.Writes[i].Body = []byte(empty)
	}
	for i := range f.Case {
		f.Case[i] = f.Case[i].spoilt()
	}
	return f
}

// unusedExcuses tries the example of each excuse that no case has needed, so
// that a sample, a soak and a run of this step alone give the same answer.
func (m *matrix) unusedExcuses(t *testing.T) (reasons []string) {
	for _, excuse := range m.Excuses {
		m.tryExample(t, excuse)
		if !m.excused[excuse.Reason] {
			reasons = append(reasons, excuse.Reason)
		}
	}
	return reasons
}

func (m *matrix) tryExample(t *testing.T, excuse Excuse) {
	example := excuse.Example
	for _, scenario := range m.Suite.Scenarios {
		if m.excused[excuse.Reason] || !strings.HasPrefix(scenario.Name, example.Scenario) {
			continue
		}
		deliveries, _ := m.survey(t, scenario)
		for _, d := range deliveries {
			if m.excused[excuse.Reason] {
				return
			}
			c := &trials{matrix: m, t: t, delivery: d}
			for _, i := range c.casesLike(example) {
				if !m.excused[excuse.Reason] {
					c.runCases([]injection{i})
				}
			}
		}
	}
}

func (c *trials) casesLike(example Case) (cases []injection) {
	for _, call := range c.runPlain() {
		if example.Fault == "" {
			return []injection{{fault: Broken, at: call.site, warm: true}}
		}
		applies := slices.Contains(c.faultsAt(call), example.Fault) || (example.Fault.isFight() && call.canBeFought() && !c.timer)
		if applies && strings.HasPrefix(call.call().String(), example.At) {
			cases = append(cases, injection{fault: example.Fault, at: call.site}.coldAndWarm()...)
		}
	}
	return cases
}
