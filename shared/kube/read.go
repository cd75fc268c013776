package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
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
	// held whole, so lower it for large objects.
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
	var object *T
	body, err := c.cluster.send(ctx, r.Kind, c.cluster.request(http.MethodGet, r.Kind, namespace).
		Name(name).SetHeader("Accept", r.accept("")))
	if err == nil {
		object, err = decode[T](body)
	}
	if err == nil || apierrors.IsNotFound(err) {
		object, err = asPlanned(c.heldFor(ref), object)
	}
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", ref, err)
	}
	return object, nil
}

// List reads every match, in pages. If any page fails it returns nothing.
func (r Resource[T]) List(ctx context.Context, c *Client, query Query) ([]*T, error) {
	var objects []*T
	err := r.Each(ctx, c, query, func(object *T) { objects = append(objects, object) })
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Each is List for a caller that keeps only a little of each object: it holds
// one page at a time. After an error, what visit saw is only a part and must
// not be acted on.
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
	held := c.heldIn(r.Kind, query.Namespace)
	visitAsPlanned := func(live *T, writes heldWrites) error {
		object, err := asPlanned(writes, live)
		if object != nil && selector.Matches(labels.Set(metaOf(object).GetLabels())) {
			visit(object)
		}
		return err
	}
	for next := ""; ; {
		body, err := r.page(ctx, c, query, next)
		if err != nil {
			return err
		}
		next, err = decodePage(body, func(live *T) error {
			if len(held) == 0 {
				visit(live)
				return nil
			}
			ref := r.refOf(live)
			defer delete(held, ref)
			return visitAsPlanned(live, held[ref])
		})
		if err != nil {
			return err
		}
		if next == "" {
			break
		}
	}
	for _, writes := range createdAndMatching(held, query.Fields) {
		if err := visitAsPlanned(nil, writes); err != nil {
			return err
		}
	}
	return nil
}

// page sets no resourceVersion: with 0 the server may answer from a stale
// cache, and ignores the limit.
func (r Resource[T]) page(ctx context.Context, c *Client, query Query, next string) ([]byte, error) {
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
	return c.cluster.send(ctx, r.Kind, request)
}
