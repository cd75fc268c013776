package main

import (
	"fmt"
	"strings"
)

// table is Markdown. Its first row is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "%s|\n", strings.Repeat("|---", len(row)))
		}
	}
	return text.String()
}

type verdict string

const (
	met    verdict = "met"
	missed verdict = "**missed**"
	// unjudged rows are there for comparison.
	unjudged verdict = "no target"
	// failed means that the measure could not be taken.
	failed verdict = "**failed**"
)

type target struct {
	Title, Result string
	Verdict       verdict
}

type targets []target

func (ts *targets) judge(holds bool, title, result string) {
	judged := target{title, result, missed}
	if holds {
		judged.Verdict = met
	}
	*ts = append(*ts, judged)
}

func (ts *targets) under(title string, value, limit float64, unit string) {
	ts.judge(value < limit, fmt.Sprintf("%s: under %g %s", title, limit, unit), figure(value)+" "+unit)
}

func (ts *targets) show(title, result string) { *ts = append(*ts, target{title, result, unjudged}) }

func (ts targets) missed() []string {
	var titles []string
	for _, t := range ts {
		if t.Verdict == missed || t.Verdict == failed {
			titles = append(titles, t.Title+": "+t.Result)
		}
	}
	return titles
}

func (ts targets) String() string {
	t := table{{"Target", "Result"}}
	for _, row := range ts {
		t.add(row.Title, row.Result+", "+string(row.Verdict))
	}
	return t.String()
}

// needsTwoSizes stands in for the result of a target about growth.
const needsTwoSizes = "-nodes has one size"

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
