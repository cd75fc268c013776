package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lull.dev/lull/shared/kube"
)

// Summary is "No changes." or, say, "Changes: 2 planned, none made." It says
// "No changes" only of a report that saw everything.
func (r Report) Summary() string {
	switch {
	case len(r.Unseen) == 0:
		return r.counts()
	case len(r.Changes)+len(r.Applied) == 0:
		return "The plan saw no change, but it could not see everything."
	default:
		return r.counts() + " The plan could not see everything."
	}
}

func (r Report) counts() string {
	held := 0
	for _, change := range r.Changes {
		if change.Held {
			held++
		}
	}
	made := len(r.Changes) - held
	switch {
	case len(r.Applied) > 0:
		return fmt.Sprintf("Changes: %d by the files and %d in response, none made.", len(r.Applied), len(r.Changes))
	case made+held == 0:
		return "No changes."
	case held == 0:
		return fmt.Sprintf("Changes: %d made.", made)
	case made == 0:
		return fmt.Sprintf("Changes: %d planned, none made.", held)
	default:
		return fmt.Sprintf("Changes: %d made, %d only planned.", made, held)
	}
}

// tally has a line for each verb, such as "delete: 2 Pod, 1 Service", so that no
// deletion is lost in a long plan. One change needs none.
func (r Report) tally() []string {
	if len(r.Applied)+len(r.Changes) < 2 {
		return nil
	}
	counts := map[kube.Verb]map[string]int{}
	count := func(change kube.Change) {
		if counts[change.Verb] == nil {
			counts[change.Verb] = map[string]int{}
		}
		counts[change.Verb][change.Object.Kind]++
	}
	for _, change := range r.Applied {
		count(change)
	}
	for _, change := range r.Changes {
		count(change.Change)
	}
	var lines []string
	for _, verb := range slices.Sorted(maps.Keys(counts)) {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(counts[verb])) {
			kinds = append(kinds, fmt.Sprintf("%d %s", counts[verb][kind], kind))
		}
		lines = append(lines, fmt.Sprintf("%s: %s", verb, strings.Join(kinds, ", ")))
	}
	return lines
}
