package replica

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

// Watch is one that the client has made, with the size of the list that it starts from.
type Watch struct {
	apicall.Selection
	Kind           string
	Namespaced     bool
	Objects, Bytes int
}

// Watches are those that the client has made of kinds that are served, in a fixed order.
func (r *Replica) Watches(ctx context.Context) ([]Watch, error) {
	r.activity.mu.Lock()
	selections := r.activity.watched.UnsortedList()
	r.activity.mu.Unlock()
	slices.SortFunc(selections, func(a, b apicall.Selection) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	var watches []Watch
	for _, s := range selections {
		res, err := r.resolve(s.GroupVersionResource)
		if err != nil {
			continue // It is not served, or is among what the copy could not see.
		}
		watch := Watch{Selection: s, Kind: res.kind, Namespaced: res.namespaced}
		if !res.aggregated {
			query := url.Values{"labelSelector": {s.Labels}, "fieldSelector": {s.Fields}}
			err = r.local.list(ctx, res.path(s.Namespace, ""), query, res.accept(), func(object wire.Object) error {
				watch.Objects, watch.Bytes = watch.Objects+1, watch.Bytes+len(object.Data)
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", s.GroupResource(), err)
		}
		watches = append(watches, watch)
	}
	return watches, nil
}
