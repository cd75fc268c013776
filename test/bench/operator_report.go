package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"lull.dev/lull/internal/host/sleeper"
	"lull.dev/lull/internal/operate/forecast"
)

func (r *results) operatorTables() []section {
	t := table{{"Measure", "Pods", "Asleep", "Run plainly"}}
	add := func(title string, cells func(*operatorResults) (asleep, plain string)) {
		for _, size := range r.Sizes {
			asleep, plain := cells(size.Operator)
			t.add(title, count(size.Nodes*podsPerNode), asleep, plain)
			title = ""
		}
	}
	compare := func(title, unit string, pick func(operatorRuns) samples) {
		add(title, func(o *operatorResults) (string, string) { return pick(o.Asleep).show(unit), pick(o.Plain).show(unit) })
	}
	compare("To its first write: from a change; from its start", "ms", func(r operatorRuns) samples { return r.FirstWrite })
	compare("Its first lists: at each wake; at its start", "MiB", func(r operatorRuns) samples { return r.ListBytes })
	compare("The processor time of kube-apiserver and etcd for that", "ms", func(r operatorRuns) samples { return r.ListCPU })
	compare("Memory when awake, lull's included", "MiB", func(r operatorRuns) samples { return r.Memory })
	add("From a change until it has been stopped", func(o *operatorResults) (string, string) { return o.Wake.show("ms"), "never" })
	add(fmt.Sprint(idleOperators, " idle operators"), func(o *operatorResults) (string, string) {
		return figure(o.IdleSource) + " MiB", figure(o.runningOperators()) + " MiB"
	})
	small := r.Sizes[0]
	for _, m := range small.Operator.burstMeasures() {
		t.add(m.title, count(small.Nodes*podsPerNode), m.asleep.show(m.unit), m.plain.show(m.unit))
	}
	large, pods := r.largest().Operator, count(r.largest().Nodes*podsPerNode)
	t.add("At zero, in a day with 20 changes", pods, percent(large.atZero()), "never")
	t.add("The same, with a `RequeueAfter` of an hour", pods, percent(large.atZeroWithTimer()), "never")
	return []section{{page, "operator", t.String()}}
}

type burstMeasure struct {
	title, unit   string
	asleep, plain samples
}

func (o *operatorResults) burstMeasures() []burstMeasure {
	title, asleep, plain := count(burstObjects)+" new objects, ", o.AsleepBurst, o.PlainBurst
	return []burstMeasure{
		{title + "time", "ms", asleep.Took, plain.Took},
		{title + "API calls", "calls", asleep.Calls, plain.Calls},
		{title + "bytes in etcd", "MiB", asleep.Stored, plain.Stored},
	}
}

// runningOperators is the memory of as many plain runs as idle beside the source.
// One is measured, since all would need more than 10 GiB.
func (o *operatorResults) runningOperators() float64 { return idleOperators * o.Plain.Memory.median() }

// atZero is the share of a day with sweeps, 20 changes at random times, and some other visits.
func (o *operatorResults) atZero(others ...forecast.Visit) float64 {
	visits := slices.Concat(others, forecast.Every(o.SweepEvery, forecast.Day, forecast.Visit{Busy: o.wake()}))
	random := rand.New(rand.NewPCG(1, 0))
	for range 20 {
		visits = append(visits, forecast.Visit{At: time.Duration(random.Int64N(int64(forecast.Day))), Busy: o.wake()})
	}
	return forecast.AtZero(visits, o.Window, forecast.Day)
}

func (o *operatorResults) atZeroWithTimer() float64 {
	// Its timers keep no step with the sweeps.
	return o.atZero(forecast.Every(time.Hour, forecast.Day, forecast.Visit{At: 30 * time.Minute, Busy: sleeper.Lead + o.wake()})...)
}

func (o *operatorResults) wake() time.Duration {
	return time.Duration(o.Wake.median()) * time.Millisecond
}

func (r *results) operatorTargets() (ts targets) {
	for _, m := range r.Sizes[0].Operator.burstMeasures() {
		ratio := m.asleep.over(m.plain)
		ts.judge(ratio <= 1.2, m.title+": within 1.2×", times(ratio))
	}
	for _, size := range r.Sizes {
		o, pods := size.Operator, count(size.Nodes*podsPerNode)+" pods"
		later := (o.Asleep.FirstWrite.median() - o.Plain.FirstWrite.median()) / 1000
		ts.judge(later <= 0.5, "A change to its first write, at "+pods+": its own start, plus at most 0.5 s", fmt.Sprintf("%+.2f s", later))
		more := o.Asleep.Memory.median() - o.Plain.Memory.median()
		ts.judge(more <= 35, "Memory when awake, at "+pods+": its own, plus at most 35 MiB", fmt.Sprintf("%+.1f MiB", more))
	}
	o := r.largest().Operator
	ts.judge(o.atZero() >= 98.5, "A day with 20 changes and no timer: 98.5% at zero", percent(o.atZero()))
	ts.judge(o.atZeroWithTimer() >= 97, "The same, with a `RequeueAfter` of an hour: 97% at zero", percent(o.atZeroWithTimer()))
	share := 100 * o.IdleSource / o.runningOperators()
	ts.judge(share <= 5, fmt.Sprintf("%[1]d idle operators, the source included: 5%% of the memory of %[1]d running ones", idleOperators), figure(share)+"%")
	return ts
}
