package livecache

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/kube"
)

const pageSize = "500"

// request asks for the cheapest encoding that the informer's form can be read
// from. suffix is "List" for a list.
func (i *Informer) request(kind kube.Kind, namespace, suffix string) *rest.Request {
	accept := runtime.ContentTypeJSON
	switch {
	case i.form == metadataOnly:
		as := ";as=PartialObjectMetadata" + suffix + ";g=meta.k8s.io;v=v1"
		accept = runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
	// Any type that embeds ObjectMeta inherits an Unmarshal method, so only the
	// package tells whether it reads the whole object.
	case strings.HasPrefix(reflect.TypeOf(i.blank).Elem().PkgPath(), "k8s.io/api/"):
		accept = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	return i.cache.rest.Get().AbsPath(root, kind.Group, kind.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(kind.Plural).
		SetHeader("Accept", accept).
		// Compression would cost both ends more than it saves inside a cluster.
		SetHeader("Accept-Encoding", "identity")
}

// fetch gives nil if the scope has no such object.
func (i *Informer) fetch(ctx context.Context, kind kube.Kind, scope Scope, name string) (client.Object, error) {
	if name == "" || kind.Namespaced && scope.Namespace == "" || !isPathSegment(name) || !isPathSegment(scope.Namespace) {
		return nil, nil
	}
	// Only the server can judge a field selector.
	_, listOnly := i.cache.listOnly.Load(kind)
	if listOnly || !scope.Fields.Empty() {
		return i.fetchByList(ctx, kind, scope, name)
	}
	result := i.request(kind, scope.Namespace, "").Name(name).Do(ctx)
	err := result.Error()
	switch {
	// A role that was written for a cache may allow list and not get.
	case apierrors.IsForbidden(err):
		object, err := i.fetchByList(ctx, kind, scope, name)
		if err == nil {
			i.cache.listOnly.Store(kind, true)
		}
		return object, err
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return nil, nil
	case err != nil:
		return nil, explain(kind, err)
	}
	body, _ := result.Raw() // Its error is checked above.
	item, err := wire.Unwrap(body)
	if err != nil {
		return nil, err
	}
	object, err := i.decode(item)
	if err != nil || !scope.Labels.Matches(labels.Set(object.GetLabels())) {
		return nil, err
	}
	return scope.transformed(object)
}

func isPathSegment(name string) bool { return len(rest.IsValidPathSegmentName(name)) == 0 }

// explain keeps a kind that is not served from being read as an object that is gone.
func explain(kind kube.Kind, err error) error {
	if apierrors.IsNotFound(err) {
		return &kube.MissingKindError{Kind: kind}
	}
	return err
}

func (i *Informer) fetchByList(ctx context.Context, kind kube.Kind, scope Scope, name string) (found client.Object, err error) {
	scope.Fields = both(scope.Fields, fields.OneTermEqualSelector("metadata.name", name))
	err = i.each(ctx, kind, []Scope{scope}, func(object client.Object, _ int) error {
		found = object
		return nil
	})
	return found, err
}

// each visits every object of the scopes, with the size that it was sent in.
func (i *Informer) each(ctx context.Context, kind kube.Kind, scopes []Scope, visit func(object client.Object, bytes int) error) error {
	for _, scope := range scopes {
		// A selector that can match nothing prints as one that matches everything.
		if _, canMatch := scope.Labels.Requirements(); !canMatch {
			continue
		}
		for page := (metav1.ListMeta{}); ; {
			var err error
			page, err = i.readPage(ctx, kind, scope, page.Continue, visit)
			if err != nil {
				return fmt.Errorf("list %s: %w", kind, err)
			}
			if page.Continue == "" {
				break
			}
		}
	}
	return nil
}

// readPage sets no resourceVersion: with 0 the server may answer from a stale cache.
func (i *Informer) readPage(
	ctx context.Context, kind kube.Kind, scope Scope, next string, visit func(client.Object, int) error,
) (metav1.ListMeta, error) {
	request := i.request(kind, scope.Namespace, "List").Param("limit", pageSize)
	for name, value := range map[string]string{"labelSelector": scope.Labels.String(), "fieldSelector": scope.Fields.String(), "continue": next} {
		if value != "" {
			request.Param(name, value)
		}
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, explain(kind, err)
	}
	defer body.Close()
	page, err := wire.ReadList(body, func(item wire.Object) error {
		object, err := i.decode(item)
		if err != nil {
			return err
		}
		object, err = scope.transformed(object)
		if err != nil {
			return err
		}
		return visit(object, len(item.Data))
	})
	if err != nil {
		return page, err
	}
	// Closing an unfinished body would cost an HTTP/1 connection.
	_, err = io.Copy(io.Discard, body)
	return page, err
}

func (i *Informer) decode(item wire.Object) (client.Object, error) {
	object := i.blank.DeepCopyObject().(client.Object)
	var target any = object
	// The items of a built-in list have no kind, which Unstructured's own decoder demands.
	if untyped, ok := object.(*unstructured.Unstructured); ok {
		target = &untyped.Object
	}
	if err := item.Into(target); err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(i.GVK)
	return object, nil
}

func (s Scope) transformed(object client.Object) (client.Object, error) {
	if s.transform == nil {
		return object, nil
	}
	result, err := s.transform(object)
	if err != nil {
		return nil, fmt.Errorf("the cache's transform: %w", err)
	}
	transformed, ok := result.(client.Object)
	if !ok {
		return nil, fmt.Errorf("the cache's transform gave %T, which is no object", result)
	}
	return transformed, nil
}
