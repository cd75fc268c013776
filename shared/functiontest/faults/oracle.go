package faults

import (
	"maps"
	"slices"
	"time"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
)

// ending is what became of a delivery.
type ending struct {
	// delivered is the state after redelivery, and settled after the sweeps.
	delivered, settled state
	// timers are those stored after redelivery, and lastingTimers after the sweeps.
	timers, lastingTimers timers
	// sweeps counts those that wrote.
	sweeps int
	writes map[string][]functiontest.Call
}

// timers holds when each key is due, and the present time. Both count from the delivery.
type timers struct {
	due map[string]time.Duration
	now time.Duration
}

func (s *stage) timers() timers {
	stored := timers{due: map[string]time.Duration{}, now: s.Clock.Now().Sub(s.began)}
	for _, timer := range s.Record().Timers {
		stored.due[timer.Key] = timer.At.Sub(s.began)
	}
	return stored
}

func (t timers) cover(key string) bool {
	_, own := t.due[key]
	_, sweep := t.due[function.AllKeys]
	return own || sweep
}

// finish sweeps a world whose deliveries are over.
func (s *stage) finish() ending {
	end := ending{delivered: s.state(), timers: s.timers()}
	collected := s.inputsChanged && s.collectGarbage()
	end.sweeps = s.settle()
	end.settled, end.writes = end.delivered, s.repairs()
	if collected || end.sweeps > 0 {
		end.settled = s.state()
	}
	if len(end.timers.due) > 0 {
		end.lastingTimers = s.timers()
	}
	return end
}

// repairs are the writes so far, by verb and object.
func (s *stage) repairs() map[string][]functiontest.Call {
	made := map[string][]functiontest.Call{}
	for _, write := range s.writes {
		if write.isRepair() && !s.removesOwnSpare(write.site) {
			call, name := write.call(), s.Starred(write.call().String())
			call.Body = write.body
			made[name] = append(made[name], call)
		}
	}
	return made
}

// removesOwnSpare holds for the deletion of what the function has just made with
// generateName: after a race, that is how it gets back to one.
func (s *stage) removesOwnSpare(write site) bool {
	if write.verb != "delete" || write.outside || s.Starred(write.name) == write.name {
		return false
	}
	_, existed := s.start[nameOf(s.World, s.kindOf(write), write.namespace, write.name)]
	return !existed
}

// without masks the fields that vary by themselves.
func (e ending) without(fields volatile) ending {
	if len(fields) > 0 {
		e.delivered, e.settled = fields.mask(e.delivered), fields.mask(e.settled)
	}
	return e
}

// differences are the objects whose state is in none of the wanted ones.
func differences(problem Problem, got state, wanted ...state) (found []Finding) {
	names := maps.Clone(got)
	maps.Copy(names, wanted[0])
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if !slices.ContainsFunc(wanted, func(want state) bool { return want[name] == got[name] }) {
			found = append(found, Finding{Problem: problem, Object: name, Got: got[name], Want: wanted[0][name]})
		}
	}
	return found
}

// compare holds an ending against those of runs without the fault.
func (e ending) compare(references ...ending) []Finding {
	var settled []state
	extra := maps.Clone(e.writes)
	for _, reference := range references {
		settled = append(settled, reference.settled)
		maps.DeleteFunc(extra, func(write string, _ []functiontest.Call) bool { return reference.writes[write] != nil })
	}
	found := differences(Residue, e.settled, settled...)
	for _, write := range slices.Sorted(maps.Keys(extra)) {
		found = append(found, Finding{Problem: ExtraWrite, Object: write, Writes: extra[write]})
	}
	return found
}

// lateness is what redelivery should have done, and a sweep did.
func (e ending) lateness(reference ending) []Finding {
	return slices.DeleteFunc(differences(LeftToSweep, e.delivered, reference.delivered, reference.settled), func(f Finding) bool {
		return e.settled[f.Object] != reference.settled[f.Object] // That is a Residue.
	})
}

// lostTimers are those of the reference that a run with a fault lacks.
func (e ending) lostTimers(reference ending) (found []Finding) {
	// A redelivery is a second pass, and may have done what the timer was for.
	wentFurther := !maps.Equal(e.delivered, reference.delivered)
	for _, key := range slices.Sorted(maps.Keys(reference.timers.due)) {
		due := reference.timers.due[key]
		cameDue := reference.timers.now < due && due <= e.timers.now
		served := cameDue || (wentFurther && !reference.lastingTimers.cover(key))
		if !served && !e.timers.cover(key) {
			found = append(found, Finding{Problem: LostTimer, Object: key, Want: "a timer after " + due.String()})
		}
	}
	return found
}
