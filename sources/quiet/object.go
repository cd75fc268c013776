package quiet

import (
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/kube"
)

// detail is how much of each object a stream reads. Each includes those before.
type detail int

const (
	metadataOnly detail = iota
	allFields
	// verbatim keeps the server's JSON, to be sent on.
	verbatim
)

// message is an API type that can be read from protobuf.
type message interface {
	metav1.Object
	Unmarshal([]byte) error
}

// form is the shape in which a stream asks for objects.
type form struct {
	kind   kube.Kind
	detail detail
}

// newMessage gives nil where objects are read as plain JSON.
func (f form) newMessage() message {
	if f.detail == metadataOnly {
		return &metav1.PartialObjectMetadata{}
	}
	if f.detail == verbatim {
		return nil
	}
	switch f.kind {
	case kube.Pods.Kind:
		return &corev1.Pod{}
	case kube.Nodes.Kind:
		return &corev1.Node{}
	case kube.ConfigMaps.Kind:
		return &corev1.ConfigMap{}
	case kube.DaemonSets.Kind:
		return &appsv1.DaemonSet{}
	case kube.Deployments.Kind:
		return &appsv1.Deployment{}
	case kube.Leases.Kind:
		return &coordinationv1.Lease{}
	}
	return nil
}

// accept asks for the cheapest encoding. suffix is "List" for a list.
func (f form) accept(suffix string) string {
	switch {
	case f.detail == metadataOnly:
		as := ";as=PartialObjectMetadata" + suffix + ";g=meta.k8s.io;v=v1"
		return runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
	case f.newMessage() != nil:
		return runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}

// object lives only while filters look at it.
type object struct {
	metav1.Object
	// json is set for a verbatim form, and is overwritten by the next object.
	json []byte
}

func (f form) decode(item wire.Object) (object, error) {
	if typed := f.newMessage(); typed != nil {
		return object{Object: typed}, item.Into(typed)
	}
	untyped := &unstructured.Unstructured{}
	if err := item.Into(&untyped.Object); err != nil {
		return object{}, err
	}
	return object{Object: untyped, json: item.Data}, nil
}

func (o object) valuesAt(path fieldpath.Path) ([]any, error) {
	if untyped, ok := o.Object.(*unstructured.Unstructured); ok {
		return path.Select(untyped.Object), nil
	}
	return path.SelectIn(o.Object)
}
