package main

import (
	"fmt"
	"math"
)

// comparison is a measure that lull and both peers have.
type comparison struct {
	title, unit string
	pick        func(*contenderResults) samples
}

var (
	launch       = comparison{"Launch to first repair", "ms", func(c *contenderResults) samples { return c.Launch }}
	launchMemory = comparison{"Peak resident set of that launch", "MiB", func(c *contenderResults) samples { return c.LaunchMemory }}
	awakeMemory  = comparison{"Resident set when awake", "MiB", func(c *contenderResults) samples { return c.Memory }}
	launchCharge = comparison{"Memory charged after that launch", "MiB", func(c *contenderResults) samples { return c.LaunchCharge }}
	awakeCharge  = comparison{"Memory charged when awake", "MiB", func(c *contenderResults) samples { return c.Charge }}
	nodeFails    = comparison{"Node fails to 110 pods marked", "ms", func(c *contenderResults) samples { return c.NodeFails }}
	onePod       = comparison{"One pod repaired, warm", "ms", func(c *contenderResults) samples { return c.OnePod }}
)

func (r *results) speedTables() []section {
	size := r.largest()
	heading := []string{fmt.Sprintf("At %s nodes", count(size.Nodes)), "lull", "Default peer", "Tuned peer"}
	full, brief := table{heading}, table{heading}
	for _, m := range []comparison{launch, launchCharge, launchMemory, awakeCharge, awakeMemory, onePod, nodeFails} {
		of := func(who contender) samples { return m.pick(size.of(who)) }
		median := func(who contender) string { return figure(of(who).median()) + " " + m.unit }
		ours, briefly := of(lull).show(m.unit), median(lull)
		if m.title == nodeFails.title {
			const without = " without the admission policy"
			ours, briefly = ours+", or "+of(unconfined).show(m.unit)+without, briefly+", or "+median(unconfined)+without
		}
		full.add(m.title, ours, of(defaultPeer).show(m.unit), of(tunedPeer).show(m.unit))
		if m.title != launchCharge.title && m.title != launchMemory.title {
			brief.add(m.title, briefly, median(defaultPeer), median(tunedPeer))
		}
	}
	return []section{{page, "speed", full.String() + "\n" + size.Versions + "\n"}, {readme, "speed", brief.String()}}
}

// speedTargets judge the largest size. The peers have no admission policy, so
// the times of writes are compared without lull's.
func (r *results) speedTargets() (ts targets) {
	size := r.largest()
	median := func(m comparison, who contender) float64 { return m.pick(size.of(who)).median() }
	atLeast := func(title string, ratio, limit float64) {
		ts.judge(ratio >= limit, fmt.Sprintf(title, limit), times(ratio))
	}
	atMost := func(title string, ratio, limit float64) {
		ts.judge(ratio <= limit, fmt.Sprintf(title, limit), times(ratio))
	}
	// released is the median of release 603d3f5 at 1,000 nodes. Samples of one binary differ by about 5%.
	noWorse := func(m comparison, released float64) {
		title := fmt.Sprintf("%s: at most 5%% above the %g MiB of release 603d3f5", m.title, released)
		ts.judge(median(m, lull) <= 1.05*released, title, figure(median(m, lull))+" MiB")
	}

	atLeast("Launch: %g× sooner than the default peer", median(launch, defaultPeer)/median(launch, lull), 50)
	atLeast("Launch: %g× sooner than the tuned peer", median(launch, tunedPeer)/median(launch, lull), 15)
	ts.under("Launch", median(launch, lull), 55, "ms")
	noWorse(launchCharge, 5.8)
	noWorse(launchMemory, 29.1)

	noWorse(awakeCharge, 11.6)
	noWorse(awakeMemory, 36.4)
	atLeast("Resident set when awake: %g× below the default peer", median(awakeMemory, defaultPeer)/median(awakeMemory, lull), 15)
	growth := 100 * (median(awakeMemory, lull)/r.Sizes[0].of(lull).Memory.median() - 1)
	ts.judge(math.Abs(growth) <= 20, "Resident set when awake: within 20% between sizes", fmt.Sprintf("%+.0f%%", growth))

	paired := func(m comparison, a, b contender) float64 { return m.pick(size.of(a)).over(m.pick(size.of(b))) }
	atMost("One pod: within %g× of the faster peer", max(paired(onePod, lull, defaultPeer), paired(onePod, lull, tunedPeer)), 2)
	atLeast("110 pods: %g× faster than the default peer", paired(nodeFails, defaultPeer, lull), 1.4)
	atMost("110 pods, no policy: within %g× of the tuned peer", paired(nodeFails, unconfined, tunedPeer), 1.15)
	return ts
}
