package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind says where the API server keeps one kind of object.
type Kind struct {
	Group, Version string
	// Name is the kind as objects spell it, such as "Pod".
	Name string
	// Plural is the resource in URLs and RBAC, such as "pods".
	Plural     string
	Namespaced bool
	// Custom marks a kind that a CRD defines, and that a cluster may lack.
	Custom bool
	// Optional marks a custom kind that the function can work without.
	Optional bool
}

// APIVersion is the kind's apiVersion field, such as "apps/v1".
func (k Kind) APIVersion() string {
	return schema.GroupVersion{Group: k.Group, Version: k.Version}.String()
}

// GroupVersionKind is the kind as apimachinery names it.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Name}
}

// String is the name that kubectl and CRDs use, such as "daemonsets.apps".
func (k Kind) String() string {
	return k.groupResource().String()
}

func (k Kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// Ref names one object of this kind.
func (k Kind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		namespace = ""
	}
	return Ref{APIVersion: k.APIVersion(), Kind: k.Name, Namespace: namespace, Name: name}
}

// Resource reads and writes a kind as the Go type T, which must embed
// metav1.ObjectMeta. T needs only the fields in use: writes are patches, so
// other fields survive. To keep those of a list's items, a patch first gets the
// object. An item that you edit is known by its name, key or type.
type Resource[T any] struct{ Kind }

// Metadata is the same kind without spec and status, which spares the server
// and the function most of the cost of a read.
func (r Resource[T]) Metadata() Resource[metav1.PartialObjectMetadata] {
	return Resource[metav1.PartialObjectMetadata](r)
}

// The commonest built-in kinds. [BuiltIn] declares any other.
var (
	Nodes       = Resource[corev1.Node]{Kind{Version: "v1", Name: "Node", Plural: "nodes"}}
	Pods        = Resource[corev1.Pod]{Kind{Version: "v1", Name: "Pod", Plural: "pods", Namespaced: true}}
	ConfigMaps  = Resource[corev1.ConfigMap]{Kind{Version: "v1", Name: "ConfigMap", Plural: "configmaps", Namespaced: true}}
	Secrets     = Resource[corev1.Secret]{Kind{Version: "v1", Name: "Secret", Plural: "secrets", Namespaced: true}}
	Services    = Resource[corev1.Service]{Kind{Version: "v1", Name: "Service", Plural: "services", Namespaced: true}}
	Namespaces  = Resource[corev1.Namespace]{Kind{Version: "v1", Name: "Namespace", Plural: "namespaces"}}
	Events      = Resource[corev1.Event]{Kind{Version: "v1", Name: "Event", Plural: "events", Namespaced: true}}
	DaemonSets  = Resource[appsv1.DaemonSet]{Kind{Group: "apps", Version: "v1", Name: "DaemonSet", Plural: "daemonsets", Namespaced: true}}
	Deployments = Resource[appsv1.Deployment]{Kind{Group: "apps", Version: "v1", Name: "Deployment", Plural: "deployments", Namespaced: true}}
	Leases      = Resource[coordinationv1.Lease]{Kind{Group: "coordination.k8s.io", Version: "v1", Name: "Lease", Plural: "leases", Namespaced: true}}
)

// Ref names an object, in Kubernetes or outside it.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// String gives "Pod shop/web" or "Node n1".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func metaOf[T any](object *T) metav1.Object {
	return any(object).(metav1.Object)
}

func (r Resource[T]) refOf(object *T) Ref {
	meta := metaOf(object)
	return r.Ref(meta.GetNamespace(), meta.GetName())
}
