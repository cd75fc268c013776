package main

import (
	"fmt"
	"slices"
)

func (r *results) sweepTables() []section {
	t := table{{"Function", "API calls", "EC2 calls", "KiB read", "Time", "Peak memory"}}
	for _, s := range r.largest().Sweeps {
		t.add(s.Function, count(s.Calls), count(s.EC2Calls), count(s.Bytes>>10), figure(s.Took.median())+" ms", figure(s.Memory.median())+" MiB")
	}
	return []section{{page, "sweep", t.String()}}
}

func (r *results) sweepTargets() (ts targets) {
	writes, most := 0, 0.0
	for _, size := range r.Sizes {
		for _, sweep := range size.Sweeps {
			writes, most = writes+sweep.Writes, max(most, slices.Max(sweep.Memory))
		}
	}
	ts.judge(writes == 0, "No write", count(writes))
	ts.under("Peak memory", most, 64, "MiB")

	const paged = "Calls grow with pages: under 0.2 for each added key"
	small, large := r.Sizes[0], r.largest()
	var calls, bytes worst
	for i, after := range large.Sweeps {
		before := small.Sweeps[i]
		added := after.Calls + after.EC2Calls - before.Calls - before.EC2Calls
		calls.see(after.Function, float64(added)/float64(keysOf(after.Function, large.Nodes)-keysOf(after.Function, small.Nodes)))
		bytes.see(after.Function, float64(after.Bytes)/float64(before.Bytes))
	}
	ts.judge(calls.value < 0.2, paged, fmt.Sprintf("%.2f (%s)", calls.value, calls.name))
	growth := float64(large.Nodes) / float64(small.Nodes)
	ts.judge(bytes.value <= 1.25*growth, fmt.Sprintf("Bytes read at %g× the nodes: at most %g×", growth, 1.25*growth),
		fmt.Sprintf("%s (%s)", times(bytes.value), bytes.name))
	return ts
}

// worst keeps the highest of some values.
type worst struct {
	name  string
	value float64
}

func (w *worst) see(name string, value float64) {
	if w.name == "" || value > w.value {
		*w = worst{name, value}
	}
}
