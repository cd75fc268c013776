package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// part is what -measures chooses.
type part struct {
	name string
	// measure runs at each size of the cluster that parts share. The cases of
	// cost.go have clusters of their own instead.
	measure func(*cluster, context.Context, *sizeResults, options) error
	// tables go into the docs, and targets are only printed.
	tables  func(*results) []section
	targets func(*results) targets
}

// parts are in the order that they run.
func parts() []part {
	return []part{
		{"sweep", (*cluster).measureSweeps, (*results).sweepTables, (*results).sweepTargets},
		{"day", (*cluster).measureDay, (*results).dayTables, (*results).dayTargets},
		{"operator", (*cluster).measureOperator, (*results).operatorTables, (*results).operatorTargets},
		{"plan", (*cluster).measurePlan, (*results).planTables, (*results).planTargets},
		{"speed", (*cluster).measureSpeed, (*results).speedTables, (*results).speedTargets},
		{"source", (*cluster).measureSource, (*results).sourceTables, (*results).sourceTargets},
		{"cost", nil, (*results).costTables, (*results).costTargets},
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
