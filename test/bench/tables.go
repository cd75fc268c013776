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

type target struct {
	title, result string
	met           bool
}

type targets []target

func (ts *targets) judge(met bool, title, result string) {
	*ts = append(*ts, target{title, result, met})
}

func (ts *targets) under(title string, value, limit float64, unit string) {
	ts.judge(value < limit, fmt.Sprintf("%s: under %g %s", title, limit, unit), figure(value)+" "+unit)
}

func (ts targets) missed() []string {
	var titles []string
	for _, t := range ts {
		if !t.met {
			titles = append(titles, t.title+": "+t.result)
		}
	}
	return titles
}

func (ts targets) String() string {
	t := table{{"Target", "Result"}}
	for _, row := range ts {
		verdict := "**missed**"
		if row.met {
			verdict = "met"
		}
		t.add(row.title, row.result+", "+verdict)
	}
	return t.String()
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
