package quiet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"time"
	"unique"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// filter decides which of a stream's changes one watch should hear of.
type filter struct {
	watch     function.Watch
	selection selection
	stock     bool
	// anyChange means that every update matters, so there is nothing to compare.
	anyChange bool
	// paths are the watch's KeyFields, then its Fields.
	paths []fieldpath.Path

	// out and isOwn are set before the filter joins a stream.
	out   poster
	isOwn func(kube.Kind, object) bool

	// hashes maps the hash of an object's name to that of its UID and the values
	// at paths. It is nil if every update matters, or none.
	hashes map[uint64]uint64
	// metadata has the same keys. It is nil unless events carry metadata.
	metadata map[uint64]*packedMetadata
	// keyed has the same keys, with each object's key fields. It is nil unless the watch sends updates and has any.
	keyed map[uint64]unique.Handle[string]
	seed  maphash.Seed
}

// poster takes the events that a filter lets through.
type poster interface {
	post(ctx context.Context, hint sources.Hint, patience time.Duration) error
}

// filtersOf makes a filter for each selection of each of a function's watches.
func filtersOf(subscription Subscription, stock bool) ([]*filter, error) {
	var filters []*filter
	for _, watch := range subscription.Watches {
		if stock && watch.QuietOnly {
			continue
		}
		selections, badSelection := selectionsOf(subscription.Function, watch, stock)
		paths, badPath := pathsOf(watch)
		if err := cmp.Or(badSelection, badPath); err != nil {
			return nil, fmt.Errorf("%s's watch of %s: %w", subscription.Function, watch.Kind, err)
		}
		for _, selection := range selections {
			f := &filter{watch: watch, selection: selection, stock: stock, paths: paths, seed: maphash.MakeSeed()}
			f.anyChange = slices.Contains(watch.Fields, function.AnyChange)
			if !stock && !f.anyChange && len(watch.Fields) > 0 {
				f.hashes = map[uint64]uint64{}
			}
			if !stock && len(watch.Fields) > 0 && len(watch.KeyFields) > 0 {
				f.keyed = map[uint64]unique.Handle[string]{}
			}
			if !stock && declaration.CarriesMetadata(watch) {
				f.metadata = map[uint64]*packedMetadata{}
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
	case f.stock && declaration.NeedsWholeObjects(f.watch):
		return verbatim
	case !f.stock && slices.ContainsFunc(f.paths, outsideMetadata):
		return allFields
	}
	return metadataOnly
}

func (f *filter) remembers() bool { return f.hashes != nil || f.metadata != nil || f.keyed != nil }

func (f *filter) beginList() {
	clear(f.hashes)
	clear(f.metadata)
	clear(f.keyed)
}

func (f *filter) listed(o object) error {
	if !declaration.HasOwner(f.watch, o) {
		return nil
	}
	f.rememberMetadata(o)
	if _, err := f.rememberFields(o); err != nil || f.keyed == nil {
		return err
	}
	_, _, err := f.rememberKeyFields(o)
	return err
}

// endList sends nothing: a ping stands for all that a list finds.
func (f *filter) endList() {}

// rememberFields notes an object's state, and reports whether that is news.
func (f *filter) rememberFields(o object) (changed bool, err error) {
	if f.hashes == nil {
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

func (f *filter) forget(o object) {
	delete(f.hashes, f.nameHash(o))
	delete(f.metadata, f.nameHash(o))
	delete(f.keyed, f.nameHash(o))
}

func (f *filter) nameHash(o object) uint64 {
	return maphash.Comparable(f.seed, [2]string{o.GetNamespace(), o.GetName()})
}

// observe passes a change on if the watch wants it.
func (f *filter) observe(ctx context.Context, action function.Action, o object) error {
	if f.stock {
		return f.forward(ctx, action, o)
	}
	action, concerned := f.narrowByOwner(action, o)
	if !concerned {
		return nil
	}
	metadata := f.rememberMetadata(o)
	changed, err := f.rememberFields(o)
	if err != nil {
		return err
	}
	body, former, err := f.rememberKeyFields(o)
	if err != nil {
		return err
	}
	if action == function.Delete {
		f.forget(o)
	}
	wanted := slices.Contains(f.watch.On, action)
	if action == function.Update {
		wanted = f.anyChange || (f.hashes != nil && (changed || metadata.changed()))
	}
	if !wanted || f.isOwn(f.watch.Kind, o) {
		return nil
	}
	hint := f.hint(action, o)
	hint.Metadata, hint.Previous = metadata.unpack()
	// The object that the former key fields named is concerned too.
	if former != nil {
		hint.Body = former
		if err := f.out.post(ctx, hint, f.watch.Patience); err != nil {
			return err
		}
	}
	hint.Body = body
	return f.out.post(ctx, hint, f.watch.Patience)
}

// forward sends a change as a stock source would, which has only its selector
// to keep lull's own pods out.
func (f *filter) forward(ctx context.Context, action function.Action, o object) error {
	hint := f.hint(action, o)
	if declaration.NeedsWholeObjects(f.watch) {
		hint.Body = bytes.Clone(o.json)
	}
	return f.out.post(ctx, hint, 0)
}

func (f *filter) hint(action function.Action, o object) sources.Hint {
	return sources.Hint{Action: action, Object: f.watch.Kind.Ref(o.GetNamespace(), o.GetName())}
}

// rememberKeyFields gives an object's key fields, and the former ones if those named something else.
func (f *filter) rememberKeyFields(o object) (body, former json.RawMessage, err error) {
	body, err = f.keyFields(o)
	if err != nil || f.keyed == nil {
		return body, nil, err
	}
	name, now := f.nameHash(o), unique.Make(string(body))
	if before, known := f.keyed[name]; known && before != now && before.Value() != "{}" {
		former = json.RawMessage(before.Value())
	}
	f.keyed[name] = now
	return body, former, nil
}

func (f *filter) keyFields(o object) (json.RawMessage, error) {
	if len(f.watch.KeyFields) == 0 {
		return nil, nil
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
