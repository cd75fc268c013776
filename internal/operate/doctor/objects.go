package doctor

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/installed"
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
	rendered, err := installed.Rendered(s.Installs())
	if err != nil {
		return nil, err
	}
	text, err := manifests.YAML(rendered)
	if err != nil {
		return nil, err
	}
	parsed, err := apply.Parse(text)
	if err != nil {
		return nil, err
	}
	var objects []*object
	for _, each := range parsed {
		objects = append(objects, &object{kind: kindOf(each), rendered: each})
	}
	err = function.TryAll(ctx, objects, func(o *object) error {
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
