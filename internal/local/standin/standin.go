// Package standin takes the place of other projects, so that the demo and the
// tests need none of them: it has minimal CRDs for their kinds, and the objects
// that Knative Serving makes for a Service.
package standin

import (
	"fmt"
	"strings"

	"lull.dev/lull/internal/install/apply"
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
metadata:
  name: %s
  # The server requires this in groups under k8s.io.
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}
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

// ForeignKinds are the custom kinds that functions use, and none of them defines.
func ForeignKinds(specs ...function.Spec) []kube.Kind {
	var used []kube.Kind
	defined := map[string]bool{}
	for _, spec := range specs {
		for _, permission := range spec.Permissions {
			used = append(used, permission.Kind)
		}
		for _, watch := range spec.Watches {
			used = append(used, watch.Kind)
		}
		for _, text := range spec.CRDs {
			crds, _ := apply.Parse(text) // Installing it gives the error.
			for _, crd := range crds {
				defined[crd.GetName()] = true
			}
		}
	}
	var kinds []kube.Kind
	for _, kind := range used {
		if kind.Custom && !defined[kind.String()] {
			defined[kind.String()] = true
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
