package faults

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// runForgeries sends made-up events to a settled world.
func (s Matrix) runForgeries(t *testing.T) {
	counted := newTally(t, s.Suite.Function.Name)
	err := s.opener(t)(func(world *stage) {
		for _, watch := range world.spec().Watches {
			lies, hostile := lies(watch, readObjects(world.World)), hostile(watch)
			world.requireNoEffect(lies)
			counted.add(len(lies), "forged events, which wrote nothing")
			for _, hint := range hostile {
				if isLegal(watch.Kind, hint.Object) {
					world.requireNoEffect([]sources.Hint{hint})
					counted.add(1, "odd names that their kind allows, which wrote nothing")
					continue
				}
				world.requireRefusal(hint)
				counted.add(1, "impossible names, which reached no server")
			}
		}
	})
	if err != nil {
		t.Error(err)
	}
}

// lies claim each action for each name in the world, whatever its kind.
func lies(watch function.Watch, all objects) (hints []sources.Hint) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, action := range []function.Action{function.Add, function.Update, function.Delete} {
			o := all[name]
			hint := rig.Hint(action, watch.Kind, o.GetNamespace(), o.GetName())
			hint.Body = []byte(`{"metadata":{"deletionTimestamp":"2001-01-01T00:00:00Z","labels":{}},` +
				`"spec":{"nodeName":"n1"},"status":{"phase":"Failed"}}`)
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
	for _, name := range rig.HostileNames {
		add(namespace, name, nil)
		if watch.Kind.Namespaced {
			add(name, "a", nil)
		}
		for _, field := range watch.KeyFields {
			add(namespace, "a", map[string]string{field: name})
		}
	}
	return hints
}

// isLegal holds for a hostile name in a kind that, like a Role, takes any name
// that can be a segment of a path.
func isLegal(kind kube.Kind, object kube.Ref) bool {
	strict := kind.Custom || slices.Contains([]string{"", "apps", "batch"}, kind.Group)
	return !strict && slices.Contains(rig.HostileNames, object.Name) &&
		object.Name != function.AllKeys && len(content.IsPathSegmentName(object.Name)) == 0
}

func (s *stage) requireRefusal(hint sources.Hint) {
	outcome := s.Start().Send(hint)
	assert.Contains(s, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, outcome.Status, "%q %s", hint, hint.Body)
	assert.Empty(s, outcome.Calls, "%q %s", hint, hint.Body)
	isControl := func(r rune) bool { return !unicode.IsPrint(r) }
	assert.False(s, strings.ContainsFunc(strings.TrimSuffix(outcome.Body, "\n"), isControl), "%q", outcome.Body)
}
