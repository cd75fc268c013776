package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// part is what -measures chooses. Each has its own targets and tables.
type part struct {
	name string
	// measure runs at each size of the cluster that parts share. A part without
	// it runs the cases of cost.go, at scale times their usual size.
	measure func(*cluster, context.Context, *sizeResults, options) error
	scale   int

	targets func(*results) targets
	// tables are what it has beside its targets.
	tables func(*results) []section
}

// parts are in the order that they run.
func parts() []part {
	costs := func(name string, scale int) part {
		return part{name: name, scale: scale, targets: func(r *results) targets { return r.Costs[name] }}
	}
	return []part{
		{name: "sweep", measure: (*cluster).measureSweeps, targets: (*results).sweepTargets, tables: (*results).sweepTables},
		{name: "noise", measure: (*cluster).measureNoise, targets: (*results).noiseTargets},
		{name: "day", measure: (*cluster).measureDay, targets: (*results).dayTargets, tables: (*results).dayTables},
		{name: "operator", measure: (*cluster).measureOperator, targets: (*results).operatorTargets, tables: (*results).operatorTables},
		{name: "plan", measure: (*cluster).measurePlan, targets: (*results).planTargets, tables: (*results).planTables},
		{name: "speed", measure: (*cluster).measureSpeed, targets: (*results).speedTargets, tables: (*results).speedTables},
		{name: "shared", measure: (*cluster).measureSharedSource, targets: (*results).sharedTargets},
		costs("cost", 1),
		costs("cost-large", 10),
	}
}

func partsNamed(names []string) ([]part, error) {
	var known []string
	for _, p := range parts() {
		known = append(known, p.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-measures has %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(parts(), func(p part) bool { return !slices.Contains(names, p.name) }), nil
}

// sections are all that the docs have of a part.
func (p part) sections(r *results) []section {
	var sections []section
	if p.tables != nil {
		sections = p.tables(r)
	}
	return append(sections, section{page, p.name + "-targets", p.targets(r).String() + "\n" + r.Measured[p.name] + "\n"})
}
