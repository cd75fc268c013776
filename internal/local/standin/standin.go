// Package standin takes the place of other projects, so that the demo and the
// tests need none of them: it has minimal CRDs for their kinds, and the objects
// that Knative Serving makes for a Service.
package standin

import (
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// CRD defines kind with a status subresource and no schema. It is not for a real cluster.
func CRD(kind kube.Kind) []byte {
	scope := "Cluster"
	if kind.Namespaced {
		scope = "Namespaced"
	}
	return fmt.Appendf(nil, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: %s
  names: {kind: %s, plural: %s, singular: %s}
  versions:
  - name: %s
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, kind, kind.Group, scope, kind.Name, kind.Plural, strings.ToLower(kind.Name), kind.Version)
}

// ForeignKinds are the custom kinds that a function uses and does not own.
func ForeignKinds(spec function.Spec) []kube.Kind {
	var kinds []kube.Kind
	for _, permission := range spec.Permissions {
		kind := permission.Kind
		owned := slices.ContainsFunc(spec.CRDs, func(crd []byte) bool {
			return strings.Contains(string(crd), "name: "+kind.String()+"\n")
		})
		if kind.Custom && !owned && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
