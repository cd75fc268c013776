package kube

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/kindschema"
)

const builtInPackages = "k8s.io/api/"

// Scope says whether the objects of a kind live in namespaces.
type Scope bool

// The scopes of a CRD.
const (
	Namespaced    Scope = true
	ClusterScoped Scope = false
)

// BuiltIn declares the kind of a type from k8s.io/api, such as batchv1.Job. It
// calls no server. It panics for any other type, so use it to set a variable.
func BuiltIn[T any]() Resource[T] {
	mustBeObject[T]()
	kind := builtInKind(reflect.TypeFor[T]())
	kindschema.Register(kind.GroupVersionKind(), reflect.TypeFor[T]())
	return Resource[T]{kind}
}

// Custom declares the kind of a CRD, whose name must be that of the type T.
// apiVersion is such as "example.com/v1", and plural is the CRD's
// spec.names.plural. It panics if they are malformed, so use it to set a variable.
func Custom[T any](apiVersion, plural string, scope Scope) Resource[T] {
	mustBeObject[T]()
	name := reflect.TypeFor[T]().Name()
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || !strings.Contains(version.Group, ".") || version.Version == "" {
		panic(fmt.Sprintf("kube.Custom[%s]: %q is not a group and version such as example.com/v1", name, apiVersion))
	}
	if plural == "" || plural != strings.ToLower(plural) || strings.ContainsAny(plural, "./ ") {
		panic(fmt.Sprintf("kube.Custom[%s]: %q is not a plural in lower case, such as widgets", name, plural))
	}
	return Resource[T]{Kind{Group: version.Group, Version: version.Version, Name: name, Plural: plural, Namespaced: bool(scope), Custom: true}}
}

func mustBeObject[T any]() {
	if _, ok := any(new(T)).(metav1.Object); !ok {
		panic(fmt.Sprintf("kube: %s is not a struct that embeds metav1.ObjectMeta", reflect.TypeFor[T]()))
	}
}

func isBuiltIn(t reflect.Type) bool { return strings.HasPrefix(t.PkgPath(), builtInPackages) }

func builtInKind(t reflect.Type) Kind {
	if !isBuiltIn(t) {
		panic(fmt.Sprintf("kube.BuiltIn[%s]: the type is not from k8s.io/api: use kube.Custom", t))
	}
	folder, version, _ := strings.Cut(strings.TrimPrefix(t.PkgPath(), builtInPackages), "/")
	// The guess is right for every built-in kind, which a test holds against the server.
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: t.Name()})
	return Kind{Group: groupOf(folder), Version: version, Name: t.Name(), Plural: resource.Resource, Namespaced: isNamespaced(folder, t.Name())}
}

// groupOf gives the API group of a folder of k8s.io/api.
func groupOf(folder string) string {
	switch folder {
	case "core":
		return ""
	case "apps", "autoscaling", "batch", "extensions", "policy":
		return folder
	case "rbac":
		return "rbac.authorization.k8s.io"
	case "flowcontrol":
		return "flowcontrol.apiserver.k8s.io"
	case "apiserverinternal":
		return "internal.apiserver.k8s.io"
	}
	return folder + ".k8s.io"
}

func isNamespaced(folder, name string) bool {
	switch folder {
	case "admissionregistration", "apiserverinternal", "authentication", "flowcontrol", "node", "storagemigration":
		return false
	case "authorization":
		return name == "LocalSubjectAccessReview"
	case "certificates":
		return name == "PodCertificateRequest"
	case "resource":
		return name == "ResourceClaim" || name == "ResourceClaimTemplate"
	case "storage":
		return name == "CSIStorageCapacity"
	}
	switch name {
	case "ClusterRole", "ClusterRoleBinding", "ComponentStatus", "IPAddress", "IngressClass",
		"Namespace", "Node", "PersistentVolume", "PriorityClass", "ServiceCIDR":
		return false
	}
	return true
}
