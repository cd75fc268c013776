package livecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"lull.dev/lull/shared/kube"
)

// maxListBytes bounds the objects that one List returns, as the server sent them.
const maxListBytes = 64 << 20

// ErrUnknownNamespace is the error of a read outside the namespaces of cache.Options.
var ErrUnknownNamespace = errors.New("unknown namespace for the cache")

var errEnough = errors.New("the list's limit is reached")

// Get reads one object live. One that the cache's selectors leave out is not found.
func (c *Cache) Get(ctx context.Context, key client.ObjectKey, out client.Object, _ ...client.GetOption) error {
	informer, err := c.informerFor(out)
	if err != nil {
		return err
	}
	object, err := informer.Get(ctx, key)
	if err != nil {
		return err
	}
	from, to := reflect.ValueOf(object), reflect.ValueOf(out)
	if from.Type() != to.Type() {
		return fmt.Errorf("cache had type %s, but %s was asked for", from.Type(), to.Type())
	}
	to.Elem().Set(from.Elem())
	return nil
}

// Get is [Cache.Get] into a new object.
func (i *Informer) Get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	kind, err := i.Kind()
	if err != nil {
		return nil, i.cache.count(err)
	}
	if !kind.Namespaced {
		key.Namespace = ""
	}
	scope, err := scopeIn(i.Scopes(kind.Namespaced), key.Namespace)
	if err != nil {
		return nil, fmt.Errorf("unable to get %s: %w", key, err)
	}
	object, err := i.fetch(ctx, kind, scope, key.Name)
	if err != nil {
		return nil, i.cache.count(err)
	}
	if object == nil {
		return nil, apierrors.NewNotFound(i.GVK.GroupVersion().WithResource(i.GVK.Kind).GroupResource(), key.Name)
	}
	return object, nil
}

// count notes a failure that another try may cure.
func (c *Cache) count(err error) error {
	if err != nil && !meta.IsNoMatchError(err) {
		c.failures.Add(1)
	}
	return err
}

// List reads live, one object at a time, and keeps those that match.
func (c *Cache) List(ctx context.Context, out client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.Continue != "" {
		return errors.New("continue list option is not supported by the cache")
	}
	gvk, err := apiutil.GVKForObject(out, c.options.Scheme)
	if err != nil {
		return err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	informer, err := c.informer(gvk, formOf(out))
	if err != nil {
		return err
	}
	objects, err := informer.list(ctx, options)
	if err != nil {
		return err
	}
	// A plan's held objects come last, and should be where an apply would find them.
	slices.SortFunc(objects, func(a, b runtime.Object) int {
		x, y := a.(client.Object), b.(client.Object)
		return cmp.Or(strings.Compare(x.GetNamespace(), y.GetNamespace()), strings.Compare(x.GetName(), y.GetName()))
	})
	return meta.SetList(out, objects)
}

func (i *Informer) list(ctx context.Context, options *client.ListOptions) ([]runtime.Object, error) {
	kind, err := i.Kind()
	if err != nil {
		return nil, i.cache.count(err)
	}
	lookup, err := i.lookupOf(kind, options.FieldSelector)
	if err != nil {
		return nil, err
	}
	scopes, err := i.narrowed(kind, options, lookup)
	if err != nil {
		return nil, fmt.Errorf("unable to list %s: %w", kind, err)
	}
	var objects []runtime.Object
	read, size := 0, 0
	memo := memoOf(ctx)
	err = memo.each(ctx, i, kind, scopes, func(object client.Object, bytes int) error {
		read++
		if !lookup.matches(object) {
			return nil
		}
		if memo != nil {
			object = object.DeepCopyObject().(client.Object)
		}
		objects = append(objects, object)
		size += bytes
		switch {
		case size > maxListBytes:
			return fmt.Errorf("the matches take over %d MiB: narrow the list by namespace or label, or list only metadata", maxListBytes>>20)
		case int64(len(objects)) == options.Limit:
			return errEnough
		}
		return nil
	})
	if len(lookup.scanned) > 0 {
		i.cache.onScan(kind, strings.Join(lookup.scanned, ","), read)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return nil, i.cache.count(err)
	}
	return objects, nil
}

// narrowed adds a list's own namespace and selectors to the cache's.
func (i *Informer) narrowed(kind kube.Kind, options *client.ListOptions, lookup lookup) ([]Scope, error) {
	scopes := i.Scopes(kind.Namespaced)
	if options.Namespace != "" {
		// A cache finds no cluster-scoped object in a namespace.
		if !kind.Namespaced {
			return nil, nil
		}
		scope, err := scopeIn(scopes, options.Namespace)
		if err != nil {
			return nil, err
		}
		scopes = []Scope{scope}
	}
	var wanted labels.Requirements
	if options.LabelSelector != nil {
		var canMatch bool
		wanted, canMatch = options.LabelSelector.Requirements()
		if !canMatch {
			return nil, nil
		}
	}
	for n := range scopes {
		scopes[n].Labels = scopes[n].Labels.Add(wanted...)
		for _, selector := range lookup.server {
			scopes[n].Fields = both(scopes[n].Fields, selector)
		}
	}
	return scopes, nil
}

// Each visits all that the program's cache would have held of the kind, and
// holds one object at a time.
func (i *Informer) Each(ctx context.Context, visit func(client.Object) error) error {
	kind, err := i.Kind()
	if err != nil {
		return err
	}
	return i.each(ctx, kind, i.Scopes(kind.Namespaced), func(object client.Object, _ int) error { return visit(object) })
}
