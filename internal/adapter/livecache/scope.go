package livecache

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// Scope is what the program's cache would have held of a kind in one namespace,
// or in all.
type Scope struct {
	Namespace string
	Labels    labels.Selector
	Fields    fields.Selector

	transform toolscache.TransformFunc
}

// Scopes follow cache.Options, in which the narrowest setting wins. No object
// is in two of them.
func (i *Informer) Scopes(namespaced bool) []Scope {
	options := i.cache.options
	own := i.cache.byObject[i.GVK]
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = options.DefaultNamespaces
	}
	byObject := cache.Config{LabelSelector: own.Label, FieldSelector: own.Field, Transform: own.Transform}
	defaults := cache.Config{
		LabelSelector: options.DefaultLabelSelector, FieldSelector: options.DefaultFieldSelector, Transform: options.DefaultTransform,
	}
	if !namespaced || len(namespaces) == 0 {
		return []Scope{scopeOf(metav1.NamespaceAll, byObject, defaults)}
	}
	var scopes []Scope
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		scopes = append(scopes, scopeOf(namespace, namespaces[namespace], byObject, options.DefaultNamespaces[namespace], defaults))
	}
	if rest := &scopes[0]; rest.Namespace == metav1.NamespaceAll {
		for _, named := range scopes[1:] {
			rest.Fields = both(rest.Fields, fields.OneTermNotEqualSelector("metadata.namespace", named.Namespace))
		}
	}
	return scopes
}

// scopeOf takes each setting from the first config that has it.
func scopeOf(namespace string, configs ...cache.Config) Scope {
	scope := Scope{Namespace: namespace, Labels: labels.Everything(), Fields: fields.Everything()}
	for _, config := range slices.Backward(configs) {
		if config.LabelSelector != nil {
			scope.Labels = config.LabelSelector
		}
		if config.FieldSelector != nil {
			scope.Fields = config.FieldSelector
		}
		if config.Transform != nil {
			scope.transform = config.Transform
		}
	}
	return scope
}

// scopeIn narrows the scopes to one namespace.
func scopeIn(scopes []Scope, namespace string) (Scope, error) {
	// The scope of all other namespaces sorts first.
	for _, scope := range slices.Backward(scopes) {
		if scope.Namespace == namespace || scope.Namespace == metav1.NamespaceAll {
			scope.Namespace = namespace
			return scope, nil
		}
	}
	return Scope{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, namespace)
}

// both spares an empty selector the comma that AndSelectors would print for it.
func both(a, b fields.Selector) fields.Selector {
	if a.Empty() {
		return b
	}
	return fields.AndSelectors(a, b)
}
