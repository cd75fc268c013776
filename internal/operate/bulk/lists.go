package bulk

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// Lists answers many reads from one list for each kind and namespace. It is not for concurrent use.
type Lists[T any] struct {
	client *kube.Client
	labels string
	read   map[scope]list[T]
}

type scope struct {
	kind      kube.Kind
	namespace string
}

type list[T any] struct {
	objects []*T
	err     error
}

// NewLists sees only the objects that match a label selector, which may be empty.
func NewLists[T any](client *kube.Client, labels string) Lists[T] {
	return Lists[T]{client: client, labels: labels, read: map[scope]list[T]{}}
}

// List gives the same objects, or the same error, each time. The caller must not change them.
func (l Lists[T]) List(ctx context.Context, kind kube.Kind, namespace string) ([]*T, error) {
	found, done := l.read[scope{kind, namespace}]
	if !done {
		found.objects, found.err = kube.Resource[T]{Kind: kind}.List(ctx, l.client, kube.Query{Namespace: namespace, Labels: l.labels})
		l.read[scope{kind, namespace}] = found
	}
	return found.objects, found.err
}

// Get gives nil for an object that is not in the list.
func (l Lists[T]) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*T, error) {
	objects, err := l.List(ctx, kind, namespace)
	at := slices.IndexFunc(objects, func(object *T) bool { return any(object).(metav1.Object).GetName() == name })
	if at < 0 {
		return nil, err
	}
	return objects[at], nil
}
