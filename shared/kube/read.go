package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/wire"
)

const pageSize = 500

// Query narrows a list. The zero Query is everything, in all namespaces.
type Query struct {
	Namespace string
	// Labels is a label selector, in kubectl's syntax.
	Labels string
	// Fields is a field selector. Build it with package fields, which
	// escapes its values.
	Fields fields.Selector
	// PageSize is how many objects one call reads. Zero means 500. A page is
	// decoded as it arrives, so its size costs no memory.
	PageSize int
}

// OnNode is the field selector for a node's pods, which the server indexes.
func OnNode(name string) fields.Selector {
	return fields.OneTermEqualSelector("spec.nodeName", name)
}

// Get reads one object. It returns nil and no error only when the server says
// that this object does not exist.
func (r Resource[T]) Get(ctx context.Context, c *Client, namespace, name string) (*T, error) {
	ref := r.Ref(namespace, name)
	object, err := r.getLive(ctx, c, ref)
	if err == nil {
		object, err = asPlanned(c.heldFor(ref), object)
	}
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", ref, err)
	}
	return object, nil
}

func (r Resource[T]) getLive(ctx context.Context, c *Client, ref Ref) (*T, error) {
	object, err := r.getManaged(ctx, c, ref)
	if object != nil {
		metaOf(object).SetManagedFields(nil)
	}
	return object, err
}

// getManaged keeps the object's managedFields.
func (r Resource[T]) getManaged(ctx context.Context, c *Client, ref Ref) (*T, error) {
	request := c.cluster.request(http.MethodGet, r.Kind, ref.Namespace).Name(ref.Name).SetHeader("Accept", r.accept(""))
	body, err := c.cluster.send(ctx, r.Kind, request)
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	item, err := wire.Unwrap(body)
	if err != nil {
		return nil, err
	}
	return r.received(c, item)
}

// List reads every match, in pages. If any page fails it returns nothing. It
// holds all the objects: for a set that grows with the cluster, use Each.
func (r Resource[T]) List(ctx context.Context, c *Client, query Query) ([]*T, error) {
	var objects []*T
	err := r.Each(ctx, c, query, func(object *T) { objects = append(objects, object) })
	if err != nil {
		return nil, err
	}
	if len(c.heldIn(r.Kind, query.Namespace)) > 0 {
		slices.SortFunc(objects, func(a, b *T) int { return inListOrder(r.refOf(a), r.refOf(b)) })
	}
	return objects, nil
}

// Each is List for a caller that keeps only a little of each object: it holds
// one object at a time. The server's answer stays open meanwhile, so visit
// should be quick. After an error, what visit saw is only a part and must not
// be acted on.
func (r Resource[T]) Each(ctx context.Context, c *Client, query Query, visit func(*T)) error {
	if err := r.each(ctx, c, query, visit); err != nil {
		if query.Namespace != "" {
			return fmt.Errorf("list %s in %s: %w", r.Kind, query.Namespace, err)
		}
		return fmt.Errorf("list %s: %w", r.Kind, err)
	}
	return nil
}

func (r Resource[T]) each(ctx context.Context, c *Client, query Query, visit func(*T)) error {
	selector, err := labels.Parse(query.Labels)
	if err != nil {
		return err
	}
	if held := c.heldIn(r.Kind, query.Namespace); len(held) > 0 {
		return plannedList[T]{resource: r, client: c, query: query, labels: selector, visit: visit, unseen: held}.run(ctx)
	}
	return r.eachLive(ctx, c, query, func(object *T) error {
		visit(object)
		return nil
	})
}

func (r Resource[T]) eachLive(ctx context.Context, c *Client, query Query, visit func(*T) error) error {
	visitItem := func(item wire.Object) error {
		object, err := r.received(c, item)
		if err != nil {
			return err
		}
		metaOf(object).SetManagedFields(nil)
		r.noteIfOwn(c, object)
		return visit(object)
	}
	for next := ""; ; {
		page, err := c.cluster.streamPage(ctx, r.Kind, r.pageRequest(c, query, next), visitItem)
		if err != nil || page.Continue == "" {
			return err
		}
		next = page.Continue
	}
}

// pageRequest sets no resourceVersion: with 0 the server may answer from a stale
// cache, and ignores the limit.
func (r Resource[T]) pageRequest(c *Client, query Query, next string) *rest.Request {
	request := c.cluster.request(http.MethodGet, r.Kind, query.Namespace).
		SetHeader("Accept", r.accept("List")).
		Param("limit", strconv.Itoa(cmp.Or(query.PageSize, pageSize)))
	if query.Labels != "" {
		request.Param("labelSelector", query.Labels)
	}
	if query.Fields != nil {
		request.Param("fieldSelector", query.Fields.String())
	}
	if next != "" {
		request.Param("continue", next)
	}
	return request
}
