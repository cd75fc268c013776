package replica

import (
	"context"
	"encoding/json"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

// Get copies one object and gives it as the copy has it, or nil if there is none.
func (r *Replica) Get(ctx context.Context, gvr schema.GroupVersionResource, namespace, name string) (json.RawMessage, error) {
	res, err := r.resolve(gvr)
	if err == nil {
		err = r.copyObject(res, namespace, name)
	}
	if err != nil {
		return nil, err
	}
	object, err := find[json.RawMessage](ctx, r.local, res.path(namespace, name))
	if object == nil {
		return nil, err
	}
	return *object, nil
}

// EachCopied visits the objects of a built-in resource that the copy holds, and copies no more.
func EachCopied[T any](ctx context.Context, r *Replica, gvr schema.GroupVersionResource, visit func(*T)) error {
	return each(ctx, r.local, gvr, visit)
}

// EachInCluster visits the cluster's objects of a resource, and copies none.
func EachInCluster[T any](ctx context.Context, r *Replica, gvr schema.GroupVersionResource, visit func(*T)) error {
	return each(ctx, r.origin, gvr, visit)
}

func each[T any](ctx context.Context, s *server, gvr schema.GroupVersionResource, visit func(*T)) error {
	return s.list(ctx, apicall.Root(gvr.Group, gvr.Version)+"/"+gvr.Resource, url.Values{}, runtime.ContentTypeJSON, func(item wire.Object) error {
		object := new(T)
		if err := item.Into(object); err != nil {
			return err
		}
		visit(object)
		return nil
	})
}
