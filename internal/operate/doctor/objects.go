package doctor

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// object is a rendered object beside the cluster's.
type object struct {
	kind     kube.Kind
	rendered *unstructured.Unstructured
	// live is nil if it is missing, or after an error.
	live *unstructured.Unstructured
	err  error
}

func (o *object) ref() kube.Ref { return o.kind.Ref(o.rendered.GetNamespace(), o.rendered.GetName()) }

// readObjects renders the installation, and reads each object once.
func (s *subject) readObjects(ctx context.Context) ([]*object, error) {
	var objects []*object
	for _, install := range s.Installs() {
		folders, err := manifests.Render(install)
		// No program rendered such a declaration, and it must not hide the rest.
		if err != nil && s.File == nil && install.Selected[0].External {
			continue
		}
		if err != nil {
			return nil, err
		}
		text, err := manifests.YAML(manifests.Objects(folders...))
		if err != nil {
			return nil, err
		}
		parsed, err := apply.Parse(text)
		if err != nil {
			return nil, err
		}
		for _, rendered := range parsed {
			next := &object{kind: kindOf(rendered), rendered: rendered}
			if !slices.ContainsFunc(objects, func(other *object) bool { return other.ref() == next.ref() }) {
				objects = append(objects, next)
			}
		}
	}
	err := function.TryAll(ctx, objects, func(o *object) error {
		resource := kube.Resource[unstructured.Unstructured]{Kind: o.kind}
		o.live, o.err = resource.Get(ctx, s.Reader(), o.rendered.GetNamespace(), o.rendered.GetName())
		return nil
	})
	return objects, err
}

// kindOf guesses the plural, which holds for every kind that lull renders.
func kindOf(rendered *unstructured.Unstructured) kube.Kind {
	kind := rendered.GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return kube.Kind{Group: kind.Group, Version: kind.Version, Name: kind.Kind, Plural: resource.Resource, Namespaced: rendered.GetNamespace() != ""}
}
