package quiet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// filter decides which of a stream's changes one watch should hear of.
type filter struct {
	watch     function.Watch
	selection selection
	stock     bool
	// paths are the watch's KeyFields, then its Fields.
	paths []fieldpath.Path

	// out and isOwn are set before the filter joins a stream.
	out   *outbox
	isOwn func(kube.Kind, object) bool

	// hashes maps the hash of an object's name to that of its UID and the values
	// at paths. It is nil if no update can matter.
	hashes map[uint64]uint64
	seed   maphash.Seed
}

// filtersOf makes a filter for each selection of each of a function's watches.
func filtersOf(subscription Subscription, stock bool) ([]*filter, error) {
	var filters []*filter
	for _, watch := range subscription.Watches {
		if stock && watch.QuietOnly {
			continue
		}
		if stock && watch.QuietKeyFields {
			watch.KeyFields = nil
		}
		selections, badSelection := selectionsOf(subscription.Function, watch, stock)
		paths, badPath := pathsOf(watch)
		if err := cmp.Or(badSelection, badPath); err != nil {
			return nil, fmt.Errorf("%s's watch of %s: %w", subscription.Function, watch.Kind, err)
		}
		for _, selection := range selections {
			f := &filter{watch: watch, selection: selection, stock: stock, paths: paths, seed: maphash.MakeSeed()}
			if !stock && len(watch.Fields) > 0 {
				f.hashes = map[uint64]uint64{}
			}
			filters = append(filters, f)
		}
	}
	return filters, nil
}

func pathsOf(watch function.Watch) ([]fieldpath.Path, error) {
	var paths []fieldpath.Path
	for _, text := range slices.Concat(watch.KeyFields, watch.Fields) {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// needs is how much of an object the filter looks at.
func (f *filter) needs() detail {
	outsideMetadata := func(path fieldpath.Path) bool { return path[0].Key != "metadata" }
	switch {
	case f.stock && len(f.watch.KeyFields) > 0:
		return verbatim
	case !f.stock && slices.ContainsFunc(f.paths, outsideMetadata):
		return allFields
	}
	return metadataOnly
}

func (f *filter) remembers() bool { return f.hashes != nil }

func (f *filter) beginList() { clear(f.hashes) }

func (f *filter) listed(o object) error {
	_, err := f.remember(o)
	return err
}

// endList sends nothing: a ping stands for all that a list finds.
func (f *filter) endList() {}

// remember notes an object's state, and reports whether that is news.
func (f *filter) remember(o object) (changed bool, err error) {
	if !f.remembers() {
		return false, nil
	}
	var hash maphash.Hash
	hash.SetSeed(f.seed)
	_, _ = hash.WriteString(string(o.GetUID()))
	// JSON sorts map keys, and keeps one path's values apart from the next's.
	encoder := json.NewEncoder(&hash)
	for _, path := range f.paths {
		values, err := o.valuesAt(path)
		if err == nil {
			err = encoder.Encode(values)
		}
		if err != nil {
			return false, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
		}
	}
	name, now := f.nameHash(o), hash.Sum64()
	before, known := f.hashes[name]
	f.hashes[name] = now
	return !known || before != now, nil
}

func (f *filter) nameHash(o object) uint64 {
	return maphash.Comparable(f.seed, [2]string{o.GetNamespace(), o.GetName()})
}

// observe passes a change on if the watch wants it.
func (f *filter) observe(ctx context.Context, action function.Action, o object) error {
	wanted := f.stock || action != function.Update && slices.Contains(f.watch.On, action)
	if action == function.Delete {
		delete(f.hashes, f.nameHash(o))
	} else {
		changed, err := f.remember(o)
		if err != nil {
			return err
		}
		wanted = wanted || action == function.Update && changed
	}
	// A stock source has only its selector to keep lull's own pods out.
	if !wanted || !f.stock && f.isOwn(f.watch.Kind, o) {
		return nil
	}
	body, err := f.body(o)
	if err != nil {
		return err
	}
	hint := sources.Hint{Action: action, Object: f.watch.Kind.Ref(o.GetNamespace(), o.GetName()), Body: body}
	return f.out.post(ctx, hint, f.watch.Patience)
}

func (f *filter) body(o object) (json.RawMessage, error) {
	if len(f.watch.KeyFields) == 0 {
		return nil, nil
	}
	if f.stock {
		return bytes.Clone(o.json), nil
	}
	texts := map[string]string{}
	for i, path := range f.watch.KeyFields {
		values, err := o.valuesAt(f.paths[i])
		if err != nil {
			return nil, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
		}
		if len(values) == 1 {
			if text, _ := fieldpath.Text(values[0]); text != "" {
				texts[path] = text
			}
		}
	}
	return fieldpath.Object(texts), nil
}
