package quiet

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// EventsFor runs change, and gives what the source's filters would send its
// subscriptions for the difference that it made. It is for tests. It lists before
// and after, since no watch can tell that nothing more is coming.
func (s *Source) EventsFor(ctx context.Context, change func()) ([]sources.Hint, error) {
	var posted hints
	before := map[*filter]objects{}
	for _, subscription := range s.options.Subscriptions {
		filters, err := filtersOf(subscription, s.options.Stock)
		if err != nil {
			return nil, err
		}
		for _, f := range filters {
			f.out, f.isOwn = &posted, s.isOwn
			if before[f], err = s.selected(ctx, f); err != nil {
				return nil, err
			}
		}
	}
	change()
	for f, was := range before {
		now, err := s.selected(ctx, f)
		if err == nil {
			err = f.observeDifference(ctx, was, now)
		}
		if err != nil {
			return nil, err
		}
	}
	return posted, nil
}

type hints []sources.Hint

func (h *hints) post(_ context.Context, hint sources.Hint, _ time.Duration) error {
	*h = append(*h, hint)
	return nil
}

type objects map[types.UID]object

// selected reads a filter's objects in the form in which its stream would.
func (s *Source) selected(ctx context.Context, f *filter) (objects, error) {
	found, form := objects{}, form{kind: f.selection.kind, detail: f.needs()}
	var page metav1.ListMeta
	var err error
	for more := true; more && err == nil; more = page.Continue != "" {
		page, err = s.api.list(ctx, f.selection, form, metav1.ListOptions{Limit: int64(s.limits.page), Continue: page.Continue}, func(item wire.Object) error {
			o, err := form.decode(item)
			if err == nil {
				found[o.GetUID()] = o
			}
			return err
		})
	}
	return found, err
}

// observeDifference tells the filter what a list of before, and then a watch, would have.
func (f *filter) observeDifference(ctx context.Context, before, after objects) error {
	for uid, was := range before {
		err := f.listed(was)
		if _, stays := after[uid]; err == nil && !stays {
			err = f.observe(ctx, function.Delete, was)
		}
		if err != nil {
			return err
		}
	}
	for uid, now := range after {
		var err error
		if was, existed := before[uid]; !existed {
			err = f.observe(ctx, function.Add, now)
		} else if was.GetResourceVersion() != now.GetResourceVersion() {
			err = f.observe(ctx, function.Update, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
