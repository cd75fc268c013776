package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// tally counts what was run, left out or excused, by a line of text.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

// newTally prints the counts when the test ends.
func newTally(t *testing.T, function string) *tally {
	counted := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		var text strings.Builder
		for _, line := range slices.Sorted(maps.Keys(counted.counts)) {
			fmt.Fprintf(&text, "\n%7d  %s", counted.counts[line], line)
		}
		t.Logf("%s:%s", function, &text)
	})
	return counted
}

func (t *tally) add(count int, line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if count > 0 {
		t.counts[line] += count
	}
}
