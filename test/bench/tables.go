package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/install/config"
)

// table is Markdown. Its first row is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// String is empty for a table of which nothing was measured.
func (t table) String() string {
	if len(t) < 2 {
		return ""
	}
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "%s|\n", strings.Repeat("|---", len(row)))
		}
	}
	return text.String()
}

// section is a part of the docs that a run rewrites.
type section struct{ name, text string }

func (r *results) sections() []section {
	return []section{
		{"machine", r.Machine + "\n"},
		{"figures", r.figures().String()},
		{"targets", r.targets().String()},
		{"sweeps", r.sweeps().String()},
		{"events", r.largest().Day.events().String()},
		{"day", r.largest().Day.shares().String()},
		{"choices", r.largest().Day.choices().String()},
	}
}

// comparison is a measure that lull and both peers have.
type comparison struct {
	title, unit string
	pick        func(*contenderResults) samples
}

var (
	launch       = comparison{"Launch to first repair", "ms", func(c *contenderResults) samples { return c.Launch }}
	launchMemory = comparison{"Peak memory of that launch", "MiB", func(c *contenderResults) samples { return c.LaunchMemory }}
	awakeMemory  = comparison{"Memory when awake", "MiB", func(c *contenderResults) samples { return c.Memory }}
	nodeFails    = comparison{"Node fails to 110 pods marked, warm", "ms", func(c *contenderResults) samples { return c.NodeFails }}
	onePod       = comparison{"One pod repaired, warm", "ms", func(c *contenderResults) samples { return c.OnePod }}
)

func (r *results) figures() table {
	t := table{{"Measure", "Nodes", "lull", "Default peer", "Tuned peer"}}
	for _, m := range []comparison{launch, launchMemory, awakeMemory, nodeFails, onePod} {
		for _, size := range slices.Backward(r.Sizes) {
			if len(m.pick(size.of(lull))) == 0 {
				continue
			}
			t.add(m.title, count(size.Nodes), m.pick(size.of(lull)).show(m.unit), m.pick(size.of(defaultPeer)).show(m.unit), m.pick(size.of(tunedPeer)).show(m.unit))
			for _, variant := range []contender{withoutAWS, unconfined} {
				if measured := m.pick(size.of(variant)); len(measured) > 0 && m.title != awakeMemory.title {
					t.add("The same, "+string(variant), count(size.Nodes), measured.show(m.unit), "", "")
				}
			}
		}
	}
	for _, size := range slices.Backward(r.Sizes) {
		if size.Noise != nil {
			t.add("Peak memory of the quiet source, five functions", count(size.Nodes), figure(size.Noise.SourceMemory)+" MiB", "", "")
		}
	}
	return t
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// targets judges the largest size.
func (r *results) targets() table {
	t, size := table{{"Measure", "Target", "Result", "Verdict"}}, r.largest()
	median := func(m comparison, who contender) float64 { return m.pick(size.of(who)).median() }
	titled := func(m comparison, who contender) string {
		if who == lull {
			return m.title
		}
		return "The same, " + string(who)
	}
	better := func(m comparison, who, than contender, times float64, word string) {
		ratio := median(m, than) / median(m, who)
		t.add(titled(m, who), fmt.Sprintf("%g× %s than the %s", times, word, than), fmt.Sprintf("%.2f×", ratio), verdict(ratio >= times))
	}
	within := func(m comparison, who, of contender, percent float64, name string) {
		over := 100 * (median(m, who)/median(m, of) - 1)
		t.add(titled(m, who), fmt.Sprintf("within %g%% of %s", percent, name), fmt.Sprintf("%+.0f%%", over), verdict(over <= percent))
	}
	under := func(title string, value, limit float64, unit string) {
		t.add(title, fmt.Sprintf("under %g %s", limit, unit), figure(value)+" "+unit, verdict(value < limit))
	}
	if len(size.of(lull).Launch) > 0 {
		better(launch, lull, defaultPeer, 50, "sooner")
		better(launch, lull, tunedPeer, 15, "sooner")
		under(launch.title, median(launch, lull), 55, "ms")
		within(launch, lull, withoutAWS, 15, string(withoutAWS))
		under(launchMemory.title, median(launchMemory, lull), 28, "MiB")
		within(launchMemory, lull, withoutAWS, 15, string(withoutAWS))
	}
	if len(size.of(lull).Memory) > 0 {
		better(awakeMemory, lull, defaultPeer, 15, "less")
		if smallest := r.Sizes[0]; smallest != size {
			growth := 100 * (median(awakeMemory, lull)/smallest.of(lull).Memory.median() - 1)
			t.add(awakeMemory.title, "within 20% between the sizes", fmt.Sprintf("%+.0f%%", growth), verdict(math.Abs(growth) <= 20))
		}
		for _, who := range []contender{lull, unconfined} {
			better(nodeFails, who, defaultPeer, 1.4, "faster")
		}
		for _, who := range []contender{lull, unconfined} {
			within(nodeFails, who, tunedPeer, 20, "the tuned peer")
		}
		for _, who := range []contender{lull, unconfined} {
			ratio := median(onePod, who) / min(median(onePod, defaultPeer), median(onePod, tunedPeer))
			t.add(titled(onePod, who), "within 2× of the faster peer", fmt.Sprintf("%.2f×", ratio), verdict(ratio <= 2))
		}
	}
	if noise := size.Noise; noise != nil {
		under("Peak memory of the quiet source", noise.SourceMemory, 50, "MiB")
		t.add(fmt.Sprintf("Invocations from %s heartbeats and pod status updates", count(noise.Updates)), "0",
			fmt.Sprintf("%s (stock sources: %s)", count(noise.Quiet), count(noise.Stock)), verdict(noise.Quiet == 0))
	}
	r.sweepTargets(&t)
	size.Day.targets(&t)
	return t
}

func (r *results) sweepTargets(t *table) {
	const title = "Sweep of a healthy cluster"
	size, smallest := r.largest(), r.Sizes[0]
	if len(size.Sweeps) == 0 {
		return
	}
	writes, most := 0, 0.0
	for _, sweep := range size.Sweeps {
		writes, most = writes+sweep.Writes, max(most, slices.Max(sweep.Memory))
	}
	t.add(title, "no write", count(writes), verdict(writes == 0))
	t.add(title, "each under 64 MiB", "at most "+figure(most)+" MiB", verdict(most < 64))
	if smallest == size {
		return
	}
	// A call for each node would be ten times this limit.
	var growth []string
	limit, met := (size.Nodes-smallest.Nodes)/10, true
	for i, sweep := range size.Sweeps {
		more := sweep.Calls + sweep.EC2Calls - smallest.Sweeps[i].Calls - smallest.Sweeps[i].EC2Calls
		growth, met = append(growth, fmt.Sprintf("%s %+d", sweep.Function, more)), met && more < limit
	}
	t.add(title, fmt.Sprintf("calls grow with pages: under %d more for %s more nodes", limit, count(size.Nodes-smallest.Nodes)), strings.Join(growth, ", "), verdict(met))
}

func (r *results) sweeps() table {
	t := table{{"Function", "Nodes", "API calls", "EC2 calls", "Writes", "Time", "Peak memory"}}
	for i := range r.largest().Sweeps {
		for _, size := range slices.Backward(r.Sizes) {
			s := size.Sweeps[i]
			t.add(s.Function, count(size.Nodes), count(s.Calls), count(s.EC2Calls), count(s.Writes), s.Took.show("ms"), s.Memory.show("MiB"))
		}
	}
	return t
}

// aim is the least share of the day at zero, with the quiet source.
func aim(function string) float64 {
	if function == "workloadguard" {
		return 85
	}
	return 95
}

func percent(value float64) string { return fmt.Sprintf("%.1f%%", value) }

func minutes(d time.Duration) string { return fmt.Sprintf("%g min", d.Minutes()) }

func (d *dayResults) targets(t *table) {
	if d == nil {
		return
	}
	for _, s := range d.Functions {
		share := d.atZero(config.QuietSource, s)
		t.add("Simulated day at zero: "+s.Function, fmt.Sprintf("%g%% with the quiet source", aim(s.Function)), percent(share), verdict(share >= aim(s.Function)))
	}
}

func (d *dayResults) events() table {
	if d == nil {
		return nil
	}
	t := table{{"What happens", "Times a day", "Quiet source: invocations (API calls)", "Stock sources: invocations"}}
	for _, a := range d.Activities {
		var quiet, stock []string
		for _, s := range d.Functions {
			if r, invoked := a.Reactions[config.QuietSource][s.Function]; invoked {
				quiet = append(quiet, fmt.Sprintf("%s %d (%d)", s.Function, r.Invocations, r.Calls))
			}
			if r, invoked := a.Reactions[config.StockSource][s.Function]; invoked {
				stock = append(stock, fmt.Sprintf("%s %d", s.Function, r.Invocations))
			}
		}
		t.add(a.Name, count(a.PerDay), listOrNone(quiet), listOrNone(stock))
	}
	return t
}

func listOrNone(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}

func (d *dayResults) shares() table {
	if d == nil {
		return nil
	}
	t := table{{"Function", "Idle window", "Sweep period", "At zero, quiet source", "At zero, stock sources", "More lone events a day within the aim"}}
	for _, s := range d.Functions {
		share := d.atZero(config.QuietSource, s)
		room := max(0, int((share-aim(s.Function))/100*day.Seconds()/wakeCost(s.Window).Seconds()))
		t.add(s.Function, s.Window.String(), minutes(s.SweepEvery), percent(share), percent(d.atZero(config.StockSource, s)), count(room))
	}
	return t
}

// choices is the share at zero with the quiet source, under other settings.
func (d *dayResults) choices() table {
	if d == nil {
		return nil
	}
	t := table{{"Sweep period", "Idle window"}}
	for _, s := range d.Functions {
		t[0] = append(t[0], s.Function)
	}
	for _, choice := range []struct{ minutes, seconds time.Duration }{
		{5, 6}, {5, 10}, {6, 10}, {10, 10}, {15, 6}, {15, 10}, {20, 10}, {30, 6}, {30, 10}, {30, 60}, {60, 10},
	} {
		period, window := choice.minutes*time.Minute, choice.seconds*time.Second
		row := []string{minutes(period), fmt.Sprintf("%gs", window.Seconds())}
		for _, s := range d.Functions {
			format := "%s"
			if s.SweepEvery == period && s.Window == window {
				format = "**%s**"
			}
			s.SweepEvery, s.Window = period, window
			row = append(row, fmt.Sprintf(format, percent(d.atZero(config.QuietSource, s))))
		}
		t.add(row...)
	}
	return t
}
