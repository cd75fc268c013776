package faults

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// HostileNames would alter a URL, a selector, a key or a terminal.
var HostileNames = []string{
	"a/b", "..", ".", "../../secrets", "a%2Fb", "a?watch=true", "a#b", "a,b", "a=b", "a,spec.nodeName!=a", "a b", function.AllKeys,
	"a\nb", "a\r\nb", "a\x00b", "\x1b[2Ja", "\x1b]0;a\a", "\u009b2J", "a\u202eb", strings.Repeat("a", 254),
}

// runForgeries sends made-up events to a settled world.
func (s Subject) runForgeries(t *testing.T) {
	s = s.withMoves(t)
	counted := newTally(t, s.Suite.Function.Name)
	require.NoError(t, try(t, func(t *trial) {
		world := s.begin(t)
		for _, watch := range world.spec().Watches {
			lies, hostile := lies(watch, readObjects(world.World)), hostile(watch)
			world.requireNoEffect(lies)
			counted.add(len(lies), "forged events, which wrote nothing")
			for _, hint := range hostile {
				world.requireRefusal(hint)
			}
			counted.add(len(hostile), "impossible names, which reached no server")
		}
	}))
}

// lies claim each action for each name in the world, whatever its kind.
func lies(watch function.Watch, all objects) (hints []sources.Hint) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, action := range []function.Action{function.Add, function.Update, function.Delete} {
			o := all[name]
			hint := rig.Hint(action, watch.Kind, o.GetNamespace(), o.GetName())
			hint.Body = []byte(`{"metadata":{"deletionTimestamp":"2001-01-01T00:00:00Z","labels":{}},"spec":{"nodeName":"n1"},"status":{"phase":"Failed"}}`)
			hints = append(hints, hint)
		}
	}
	return hints
}

// hostile puts each hostile name in each place that a watch reads.
func hostile(watch function.Watch) (hints []sources.Hint) {
	namespace := append(slices.Clone(watch.Namespaces), "default")[0]
	add := func(namespace, name string, fields map[string]string) {
		hint := rig.Hint(function.Update, watch.Kind, namespace, name)
		hint.Body = fieldpath.Object(fields)
		hints = append(hints, hint)
	}
	for _, name := range HostileNames {
		if add(namespace, name, nil); watch.Kind.Namespaced {
			add(name, "a", nil)
		}
		for _, field := range watch.KeyFields {
			add(namespace, "a", map[string]string{field: name})
		}
	}
	return hints
}

func (s *stage) requireRefusal(hint sources.Hint) {
	outcome := s.Start().Send(hint)
	assert.Contains(s, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, outcome.Status, "%q %s", hint, hint.Body)
	assert.Empty(s, outcome.Calls, "%q %s", hint, hint.Body)
	assert.False(s, strings.ContainsFunc(strings.TrimSuffix(outcome.Body, "\n"), func(r rune) bool { return !unicode.IsPrint(r) }), "%q", outcome.Body)
}
