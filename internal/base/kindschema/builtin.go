package kindschema

import (
	"reflect"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// registered has a reflect.Type for each schema.GroupVersionKind.
var registered sync.Map

// Register makes the type of a built-in kind known. The commonest are already.
func Register(kind schema.GroupVersionKind, t reflect.Type) { registered.Store(kind, t) }

var commonTypes = sync.OnceValue(func() map[schema.GroupVersionKind]reflect.Type {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, coordinationv1.AddToScheme, corev1.AddToScheme,
		discoveryv1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme,
	)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme.AllKnownTypes()
})

func typeOf(kind schema.GroupVersionKind) reflect.Type {
	if t, ok := registered.Load(kind); ok {
		return t.(reflect.Type)
	}
	return commonTypes()[kind]
}

// HasType reports whether [Of] knows all of a kind.
func HasType(kind schema.GroupVersionKind) bool { return typeOf(kind) != nil }

// Of gives a kind's schema by its Go type. Of a kind whose type is not linked, it knows the metadata alone.
func Of(kind schema.GroupVersionKind) *Schema {
	t := typeOf(kind)
	if t == nil {
		return (&Schema{Open: true}).asObject()
	}
	s := ofType(t, map[reflect.Type]*Schema{})
	if t == reflect.TypeFor[corev1.Secret]() {
		delete(s.Properties, "stringData") // It is written, and never stored.
	}
	return s
}
