package sandbox

import (
	"slices"
	"strings"
	"sync"
)

// maxAttempts keeps the list short for a program that scans.
const maxAttempts = 100

// attempts is what a program has tried to reach, in order.
type attempts struct {
	mu      sync.Mutex
	targets []string
}

func (a *attempts) add(target string) {
	target = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, target)
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.targets) < maxAttempts && !slices.Contains(a.targets, target) {
		a.targets = append(a.targets, target)
	}
}

func (a *attempts) list() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.targets)
}

func (a *attempts) forget(target string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.targets = slices.DeleteFunc(a.targets, func(t string) bool { return t == target })
}
