package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
)

// Forecast is the result of a sample.
type Forecast struct {
	Version int `json:"version"`
	// Seconds is how long the sample lasted.
	Seconds     float64    `json:"seconds"`
	Interrupted bool       `json:"interrupted,omitempty"`
	Estimates   []Estimate `json:"estimates"`
	// Caveat says what a sample of this length cannot show.
	Caveat string `json:"caveat"`
}

// Estimate is how one function would fare with one source.
type Estimate struct {
	Function   string `json:"function"`
	Source     string `json:"source"`
	SweepEvery string `json:"sweepEvery"`
	// AtZero is the percentage of time with no pod. It is nil if anything is Unseen.
	AtZero *float64 `json:"percentAtZero,omitempty"`
	// AtMost is an upper bound in its place, if the watches that could be followed give one.
	AtMost *float64 `json:"percentAtMost,omitempty"`
	Events int      `json:"events"`
	// Causes are the most frequent changes, in falling order.
	Causes []Cause `json:"causes,omitempty"`
	// Unseen says why some changes could not be counted.
	Unseen []string `json:"unseen,omitempty"`
	// Restless says why even the quiet source would leave the function little sleep.
	Restless string `json:"restless,omitempty"`
	// Fit is set for an operator.
	Fit *Fit `json:"fit,omitempty"`
}

// Cause is a sort of change that would wake a function.
type Cause struct {
	// Change is such as "update Node".
	Change string `json:"change"`
	Events int    `json:"events"`
	// Busiest is the object with the most of them.
	Busiest string `json:"busiest,omitempty"`
}

func (f *Forecast) sort() {
	slices.SortFunc(f.Estimates, func(a, b Estimate) int {
		return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.Source, b.Source))
	})
}

func caveat(sampled time.Duration, withOperators bool) string {
	leftOut := "Knative's times are modelled, and a function's own writes and timers are not counted."
	if withOperators {
		leftOut += " An operator's shortest timer is, as if it repeated, and its own start is not."
	}
	if sampled >= Day {
		return "Other days may differ. " + leftOut
	}
	return fmt.Sprintf("A sample of %s is short, and proves little: it is taken to repeat all day, so it misses rare changes "+
		"such as deployments and failures, or overrates one that it met. For a fair figure, use --for 24h. %s",
		sampled.Round(time.Second), leftOut)
}

// Write prints a table, what could not be seen, and the caveat.
func (f Forecast) Write(screen terminal.Screen) error {
	table := terminal.Table{Columns: []terminal.Column{{Name: "FUNCTION"}, {Name: "SOURCE"}, {Name: "AT ZERO"}, {Name: "EVENTS"}, {Name: "WOKEN MOST BY"}}}
	var notes []string
	for _, e := range f.Estimates {
		table.Add(terminal.Plain, e.Function, e.Source, e.share(), strconv.Itoa(e.Events), redact.Line(e.wokenBy()))
		if e.Restless != "" {
			notes = append(notes, redact.Line(e.Function+" "+e.Restless+"."))
		}
		if e.Fit != nil {
			for _, line := range e.Fit.lines(e.Function) {
				notes = append(notes, redact.Line(line))
			}
		}
		for _, why := range e.Unseen {
			note := redact.Line(fmt.Sprintf("%s: %s, so its sleep is not known.", e.Function, why))
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	err := screen.Table(table)
	for _, line := range slices.Concat([]string{""}, notes, []string{f.Caveat}) {
		err = cmp.Or(err, screen.Say(terminal.Plain, line))
	}
	return err
}

func (e Estimate) share() string {
	switch {
	case e.AtZero != nil:
		return fmt.Sprintf("%.1f%%", *e.AtZero)
	case e.AtMost != nil:
		return fmt.Sprintf("at most %.1f%%", *e.AtMost)
	}
	return "unknown"
}

func (e Estimate) wokenBy() string {
	switch {
	case len(e.Causes) == 0 && len(e.Unseen) > 0:
		return "unknown"
	case len(e.Causes) == 0 && (e.Restless != "" || e.Fit != nil):
		return "its timers or sweeps"
	case len(e.Causes) == 0:
		return "its sweep, every " + e.SweepEvery
	case e.Causes[0].Busiest == "":
		return fmt.Sprintf("%s (%d)", e.Causes[0].Change, e.Causes[0].Events)
	}
	return fmt.Sprintf("%s (%d, most of %s)", e.Causes[0].Change, e.Causes[0].Events, e.Causes[0].Busiest)
}
