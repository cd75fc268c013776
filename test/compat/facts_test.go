package compat_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// facts are lines that are true of a program. A later version may add facts,
// and breaks its users if it loses one.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f facts) String() string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(f))), "\n") + "\n"
}

func (f facts) without(others facts) facts {
	return slices.DeleteFunc(slices.Clone(f), func(fact string) bool { return slices.Contains(others, fact) })
}

func (f facts) matching(pattern string) facts {
	expression := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(f), func(fact string) bool { return !expression.MatchString(fact) })
}

func (f facts) except(pattern string) facts { return f.without(f.matching(pattern)) }

// addLeaves adds a fact for each value in a tree of JSON. An item of a list goes
// by its name or type, if it has one, so that new items move no others.
func (f *facts) addLeaves(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			f.addLeaves(path+"."+key, inner)
		}
	case []any:
		for _, item := range value {
			f.addLeaves(path+"["+nameOf(item)+"]", item)
		}
	default:
		text, _ := json.Marshal(value) // It came from JSON.
		f.add("%s = %s", path, text)
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "type", "alert", "eventID"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return ""
}

// lost are the facts in one of the baseline's files that are no longer true,
// but for the corrections.
func (b baseline) lost(t *testing.T, file string, now facts) facts {
	return withoutCorrections(factsIn(read(t, b.path(file))).without(now))
}

func factsIn(text string) facts { return strings.Split(strings.TrimSpace(text), "\n") }

// assertKept fails for each lost fact, and shows what now stands in its place.
func assertKept(t *testing.T, lost, now facts) {
	t.Helper()
	for _, fact := range lost {
		subject, _, _ := strings.Cut(fact, " = ")
		t.Errorf("no longer true: %s\nnow: %q", fact, now.matching("^"+regexp.QuoteMeta(subject)+" = "))
	}
}

// assertCaught shows that a check can fail, by what it made of a deliberate break.
func assertCaught(t *testing.T, lost facts, pattern string) {
	t.Helper()
	assert.NotEmpty(t, lost.matching(pattern), "the break went unseen; what was lost: %q", lost)
}
