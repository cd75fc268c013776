// Package livecache takes the place of controller-runtime's cache, and holds no
// objects. Reads go to the server, and informers only keep their handlers.
package livecache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

// ScanFunc is told how many objects a list by a field index had to read.
type ScanFunc func(kind kube.Kind, index string, objects int)

// Cache is a cache.Cache that reads live.
type Cache struct {
	onScan   ScanFunc
	options  cache.Options
	byObject map[schema.GroupVersionKind]cache.ByObject
	rest     *rest.RESTClient

	failures atomic.Int64
	// listOnly holds the kinds that the account may list and not get.
	listOnly sync.Map

	mu        sync.Mutex
	informers []*Informer
	// refuseLate is set once the cache is sealed.
	refuseLate func(kind string) error
}

var _ cache.Cache = (*Cache)(nil)

// New takes the options that a manager hands to its NewCache. It calls nothing.
func New(config *rest.Config, options cache.Options, onScan ScanFunc) (*Cache, error) {
	c := &Cache{onScan: onScan, options: options, byObject: map[schema.GroupVersionKind]cache.ByObject{}}
	for object, settings := range options.ByObject {
		gvk, err := apiutil.GVKForObject(object, options.Scheme)
		if err != nil {
			return nil, fmt.Errorf("cache.Options.ByObject: %w", err)
		}
		c.byObject[gvk] = settings
	}
	config = rest.CopyConfig(config)
	// The program's limit was chosen for its writes, with reads costing nothing.
	config.QPS, config.RateLimiter = -1, nil
	config.GroupVersion = &schema.GroupVersion{}
	config.NegotiatedSerializer = clientgoscheme.Codecs.WithoutConversion()
	var err error
	c.rest, err = rest.RESTClientForConfigAndClient(config, options.HTTPClient)
	return c, err
}

// Failures counts the reads that have failed. A cache's never do, so the
// functions that map an event to keys have no way to report one.
func (c *Cache) Failures() int64 { return c.failures.Load() }

// Start waits for ctx to end, as there is nothing to run.
func (*Cache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync has nothing to wait for.
func (*Cache) WaitForCacheSync(context.Context) bool { return true }

// GetInformer gives the informer of an object's kind and form.
func (c *Cache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.informerFor(object)
}

// GetInformerForKind gives the informer of a kind's Go type.
func (c *Cache) GetInformerForKind(_ context.Context, gvk schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.informer(gvk, typed)
}

// RemoveInformer drops an informer's handlers.
func (c *Cache) RemoveInformer(_ context.Context, object client.Object) error {
	informer, err := c.informerFor(object)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	informer.handlers = nil
	return nil
}

// form is one of the three ways in which a program can hold a kind.
type form int

const (
	typed form = iota
	untyped
	metadataOnly
)

func formOf(object runtime.Object) form {
	switch object.(type) {
	case runtime.Unstructured:
		return untyped
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return metadataOnly
	}
	return typed
}

func (c *Cache) informerFor(object runtime.Object) (*Informer, error) {
	gvk, err := apiutil.GVKForObject(object, c.options.Scheme)
	if err != nil {
		return nil, err
	}
	return c.informer(gvk, formOf(object))
}

func (c *Cache) informer(gvk schema.GroupVersionKind, form form) (*Informer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, informer := range c.informers {
		if informer.GVK == gvk && informer.form == form {
			return informer, nil
		}
	}
	informer := &Informer{GVK: gvk, form: form, cache: c, indexes: map[string]client.IndexerFunc{}}
	switch form {
	case untyped:
		informer.blank = &unstructured.Unstructured{}
	case metadataOnly:
		informer.blank = &metav1.PartialObjectMetadata{}
	case typed:
		object, err := c.options.Scheme.New(gvk)
		if err != nil {
			return nil, err
		}
		blank, ok := object.(client.Object)
		if !ok {
			return nil, fmt.Errorf("%T has no metadata", object)
		}
		informer.blank = blank
	}
	c.informers = append(c.informers, informer)
	return informer, nil
}

// Seal gives the informers that have handlers. From then on, adding a handler
// gets the error of refuse, since the next process would not have it.
func (c *Cache) Seal(refuse func(kind string) error) []*Informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refuseLate = refuse
	var watched []*Informer
	for _, informer := range c.informers {
		if len(informer.handlers) > 0 {
			watched = append(watched, informer)
		}
	}
	return watched
}

// Handlers counts the handlers of all informers.
func (c *Cache) Handlers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for _, informer := range c.informers {
		count += len(informer.handlers)
	}
	return count
}

// Kind asks the manager's mapper where the server keeps the informer's objects.
func (i *Informer) Kind() (kube.Kind, error) {
	mapping, err := i.cache.options.Mapper.RESTMapping(i.GVK.GroupKind(), i.GVK.Version)
	if err != nil {
		return kube.Kind{}, err
	}
	return kube.Kind{
		Group: i.GVK.Group, Version: i.GVK.Version, Name: i.GVK.Kind, Plural: mapping.Resource.Resource,
		Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace, Custom: apicall.IsCustom(i.GVK.Group),
	}, nil
}
