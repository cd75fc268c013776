// Package replay makes events, reads saved ones, and runs them again.
package replay

import (
	"context"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Item is one event to run again.
type Item struct {
	Event event.Event
	Hint  sources.Hint
	// Letter is set if the event came from the store.
	Letter *deadletter.Letter
}

func itemOf(hint sources.Hint, letter *deadletter.Letter) Item {
	e := hint.Event("lull-replay")
	hint.ID = e.ID()
	return Item{Event: e, Hint: hint, Letter: letter}
}

// Batch is the events that a user has picked.
type Batch struct {
	Items []Item
	// Overflowed counts the failures that found the store full.
	Overflowed int

	filter Filter
}

// FromFiles picks among saved events.
func FromFiles(paths []string, filter Filter) (Batch, error) {
	items, err := ReadFiles(paths)
	return Batch{Items: filter.Apply(items), filter: filter}, err
}

// FromStore picks among the dead letters. With a file, those of other files'
// functions are left out.
func FromStore(ctx context.Context, in *installed.Installation, filter Filter) (Batch, error) {
	contents, err := in.DeadLetters().Read(ctx)
	var items []Item
	for _, letter := range contents.Letters {
		if in.File == nil || letter.Function == "" || in.Find(letter.Function) != nil {
			items = append(items, itemOf(letter.Hint(), &letter))
		}
	}
	return Batch{Items: filter.Apply(items), Overflowed: contents.Overflowed, filter: filter}, err
}

// Letters are those of the items that came from the store.
func (b Batch) Letters() []deadletter.Letter {
	letters := []deadletter.Letter{}
	for _, item := range b.Items {
		if item.Letter != nil {
			letters = append(letters, *item.Letter)
		}
	}
	return letters
}

// Filter picks items. An empty field picks all.
type Filter struct{ Function, Kind, Name string }

// Apply keeps the items that match. An event with no stamp is for any function.
func (f Filter) Apply(items []Item) []Item {
	return slices.DeleteFunc(items, func(item Item) bool {
		hint := item.Hint
		return (f.Function != "" && hint.Function != "" && !strings.EqualFold(f.Function, hint.Function)) ||
			(f.Kind != "" && !spells(f.Kind, kindOf(hint))) ||
			(f.Name != "" && f.Name != hint.Object.Name && f.Name != hint.Object.Namespace+"/"+hint.Object.Name)
	})
}

// kindOf is enough of a Kind to spell it. A sweep counts as one.
func kindOf(hint sources.Hint) kube.Kind {
	kind := schema.FromAPIVersionAndKind(hint.Object.APIVersion, hint.Object.Kind)
	if hint.Sweep {
		kind.Kind = "sweep"
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return kube.Kind{Group: kind.Group, Name: kind.Kind, Plural: resource.Resource}
}
