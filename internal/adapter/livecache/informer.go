package livecache

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Informer is one kind in one form. It watches nothing: it keeps the handlers
// and indexes that the program gives it.
type Informer struct {
	synced
	GVK schema.GroupVersionKind

	form  form
	blank client.Object
	cache *Cache
	// The cache's lock guards these.
	handlers []*registration
	indexes  map[string]client.IndexerFunc
}

type registration struct {
	synced
	handler toolscache.ResourceEventHandler
}

// Blank is a new object of the informer's kind and form.
func (i *Informer) Blank() client.Object {
	object := i.blank.DeepCopyObject().(client.Object)
	object.GetObjectKind().SetGroupVersionKind(i.GVK)
	return object
}

// Handlers are those that the program has added.
func (i *Informer) Handlers() []toolscache.ResourceEventHandler {
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	handlers := make([]toolscache.ResourceEventHandler, len(i.handlers))
	for n, registered := range i.handlers {
		handlers[n] = registered.handler
	}
	return handlers
}

// AddEventHandler keeps a handler.
func (i *Informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	if i.cache.refuseLate != nil {
		return nil, i.cache.refuseLate(i.GVK.Kind)
	}
	registered := &registration{handler: handler}
	i.handlers = append(i.handlers, registered)
	return registered, nil
}

// AddEventHandlerWithResyncPeriod ignores the period, since sweeps take its place.
func (i *Informer) AddEventHandlerWithResyncPeriod(
	handler toolscache.ResourceEventHandler, _ time.Duration,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

// AddEventHandlerWithOptions ignores the options.
func (i *Informer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

// RemoveEventHandler drops a handler.
func (i *Informer) RemoveEventHandler(handle toolscache.ResourceEventHandlerRegistration) error {
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	i.handlers = slices.DeleteFunc(i.handlers, func(registered *registration) bool { return registered == handle })
	return nil
}

// AddIndexers keeps nothing, since a program can only read by field indexes.
func (*Informer) AddIndexers(toolscache.Indexers) error { return nil }

// IsStopped is never true.
func (*Informer) IsStopped() bool { return false }

// synced is for what has no list to wait for.
type synced struct{}

func (synced) HasSynced() bool                            { return true }
func (s synced) HasSyncedChecker() toolscache.DoneChecker { return s }
func (synced) Name() string                               { return "live reads" }

func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
