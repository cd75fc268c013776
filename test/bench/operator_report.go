package main

import (
	"fmt"
	"math"
)

func (r *results) operatorTables() []section {
	t := table{{"Measure", "Pods", "Asleep", "With its cache"}}
	add := func(title string, cells func(*sizeResults) (ours, theirs string)) {
		for _, size := range r.Sizes {
			ours, theirs := cells(size)
			t.add(title, count(size.Nodes*podsPerNode), ours, theirs)
			title = ""
		}
	}
	compare := func(title string, m comparison, ours, theirs contender) {
		add(title, func(s *sizeResults) (string, string) {
			return m.pick(s.of(ours)).show(m.unit), m.pick(s.of(theirs)).show(m.unit)
		})
	}
	compare("Launch to first write", launch, asleep, cached)
	compare("Memory when awake", awakeMemory, asleep, cached)
	compare("Peak memory, a sweep included", busyMemory, asleep, cached)
	compare("One warm reconcile", onePod, asleep, cached)
	add("The source's start to the end of its sweep", func(s *sizeResults) (string, string) { return s.of(asleep).FirstSweep.show("ms"), "none" })
	add(fmt.Sprint(idleOperators, " idle operators"), func(s *sizeResults) (string, string) {
		return figure(s.IdleSource) + " MiB", figure(s.runningOperators()) + " MiB"
	})
	compare("One warm reconcile, with an index of its own", onePod, asleepIndexed, cachedIndexed)
	compare("Peak memory, with that index", busyMemory, asleepIndexed, cachedIndexed)
	return []section{{page, "operator", t.String()}}
}

// runningOperators is the memory of as many cached operators as idle beside the source.
// One is measured, since all would need more than 10 GiB.
func (s *sizeResults) runningOperators() float64 { return idleOperators * s.of(cached).Memory.median() }

// operatorTargets judge the largest size.
func (r *results) operatorTargets() (ts targets) {
	size := r.largest()
	sooner := size.of(cached).Launch.median() / size.of(asleep).Launch.median()
	ts.judge(sooner >= 10, "Launch to first write: 10× sooner than with its cache", times(sooner))

	memory := size.of(asleep).Memory.median()
	ts.under("Memory when awake", memory, 50, "MiB")
	const flat = "Memory when awake: within 20% between sizes"
	if smallest := r.Sizes[0]; smallest == size {
		ts.show(flat, needsTwoSizes)
	} else {
		growth := 100 * (memory/smallest.of(asleep).Memory.median() - 1)
		ts.judge(math.Abs(growth) <= 20, flat, fmt.Sprintf("%+.0f%%", growth))
	}

	slower := size.of(asleep).OnePod.median() / size.of(cached).OnePod.median()
	ts.judge(slower <= 3, "One warm reconcile: within 3× of the cached one", times(slower))
	slower = size.of(asleepIndexed).OnePod.median() / size.of(cachedIndexed).OnePod.median()
	ts.show("The same, with an index of its own over every pod", times(slower))

	share := 100 * size.IdleSource / size.runningOperators()
	title := fmt.Sprintf("%[1]d idle operators, the source included: 10%% of the memory of %[1]d running ones", idleOperators)
	ts.judge(share <= 10, title, figure(share)+"%")
	return ts
}
