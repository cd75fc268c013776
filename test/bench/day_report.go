package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"lull.dev/lull/internal/install/config"
)

// aims are the least shares of the day at zero, with the quiet source.
var aims = map[string]float64{podstatus: 99, flowconfig: 99, workloadguard: 99, vpcnode: 98.5, nodepodprobe: 98.5}

// percent rounds down, so that a miss never prints as its target.
func percent(value float64) string { return fmt.Sprintf("%.1f%%", math.Floor(10*value)/10) }

func period(d time.Duration) string {
	if d >= time.Hour {
		return fmt.Sprintf("%g h", d.Hours())
	}
	return fmt.Sprintf("%g min", d.Minutes())
}

func listOrNone(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

func (r *results) dayTables() []section {
	d := r.largest().Day
	full := table{{"Function", "At zero: quiet, stock", "Sweep period: quiet, stock", "Longest wait of a patient event"}}
	for _, s := range d.Functions {
		quiet, stock := percent(d.atZero(config.QuietSource, s)), percent(d.atZero(config.StockSource, s))
		var waits []string
		for _, watch := range s.Patient {
			waits = append(waits, fmt.Sprintf("%s (%s)", period(watch.Patience), watch.Kind))
		}
		periods := period(s.SweepEvery[config.QuietSource]) + ", " + period(s.SweepEvery[config.StockSource])
		full.add(s.Function, quiet+", "+stock, periods, listOrNone(waits))
	}
	return []section{
		{page, "day", full.String()},
		{page, "events", d.events().String()},
		{dayPicture, "", d.picture()},
	}
}

func (d *dayResults) events() table {
	t := table{{"Change (times a day)", "Quiet: invocations (API calls)", "Stock: invocations"}}
	row := func(title string, caused reactions) {
		var quiet, stock []string
		for _, s := range d.Functions {
			if r := caused[config.QuietSource][s.Function]; r.Invocations > 0 {
				quiet = append(quiet, s.Function+" "+r.String())
			}
			if r := caused[config.StockSource][s.Function]; r.Invocations > 0 {
				stock = append(stock, fmt.Sprintf("%s %d", s.Function, r.Invocations))
			}
		}
		t.add(title, listOrNone(quiet), listOrNone(stock))
	}
	row("lull's own pods start and end", d.OwnPods)
	for _, a := range d.Activities {
		row(fmt.Sprintf("%s (%s)", a.Name, count(a.PerDay)), a.Reactions)
	}
	return t
}

func (r reaction) String() string {
	text := fmt.Sprintf("%d (%d)", r.Invocations, r.Calls)
	if r.Late > 0 {
		text += " patient"
	}
	if len(r.Timers) > 0 {
		text += " +timer"
	}
	return text
}

func (r *results) dayTargets() (ts targets) {
	d := r.largest().Day
	for _, s := range d.Functions {
		share := d.atZero(config.QuietSource, s)
		ts.judge(share >= aims[s.Function], fmt.Sprintf("%s: %g%% at zero", s.Function, aims[s.Function]), percent(share))
	}
	loops := d.OwnPods.invocations(config.QuietSource) + d.OwnPods.invocations(config.StockSource)
	ts.judge(loops == 0, "No invocation from lull's own pods", count(loops))
	for _, a := range d.Activities {
		if echoes := a.Reactions[config.QuietSource][podstatus]; a.Name == nodeFailure {
			ts.judge(echoes.Invocations <= 5 && echoes.Calls <= 130, "110 pods marked: at most 5 invocations (130 API calls)", echoes.String())
		}
	}
	return append(ts, r.readGrowth()...)
}

// readGrowth looks for an event whose reads grow with the cluster. Its events
// grow with it too, so their total would grow with its square.
func (r *results) readGrowth() (ts targets) {
	// Below this, one more object would be a large ratio.
	const floor = 32 << 10
	small, large := r.Sizes[0], r.largest()
	var bytes worst
	for i, a := range large.Day.Activities {
		for _, s := range large.Day.Functions {
			before := small.Day.Activities[i].Reactions[config.QuietSource][s.Function].Bytes
			after := a.Reactions[config.QuietSource][s.Function].Bytes
			ratio := float64(after) / float64(max(before, floor))
			// To count the fleet, flowconfig lists its own pods, which events share for a minute.
			if s.Function != flowconfig || !a.CountsFleet {
				bytes.see(s.Function+": "+a.Name, ratio)
			}
		}
	}
	growth := float64(large.Nodes) / float64(small.Nodes)
	limit := (1 + growth) / 2
	ts.judge(bytes.value <= limit, fmt.Sprintf("Bytes read for one change, at %g× the nodes: at most %g×", growth, limit),
		fmt.Sprintf("%s (%s)", times(bytes.value), bytes.name))
	return ts
}
