package config

import (
	"fmt"
	"slices"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/shared/kube"
)

// crd is a CustomResourceDefinition, and the little of it that a narrowing needs.
type crd struct {
	Spec struct {
		Group    string
		Names    struct{ Kind, Plural string }
		Versions []struct {
			Name    string
			Storage bool
		}
	}
	document []byte
}

func (c crd) kind() kube.Kind {
	kind := kube.Kind{Group: c.Spec.Group, Version: "v1", Name: c.Spec.Names.Kind, Plural: c.Spec.Names.Plural, Custom: true}
	for _, version := range c.Spec.Versions {
		if version.Storage {
			kind.Version = version.Name
		}
	}
	return kind
}

func isCRD(object objectfile.Object) bool { return object.GetKind() == "CustomResourceDefinition" }

// readCRDs gives those among the manifests, and then those at paths.
func readCRDs(manifests []objectfile.Object, paths []string) ([]crd, error) {
	objects := slices.Clone(manifests)
	for _, path := range paths {
		found, err := release.ReadParts(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, isCRD) {
			return nil, fmt.Errorf("%s holds no CustomResourceDefinition: Kubebuilder keeps them in config/crd/bases", path)
		}
		objects = append(objects, found...)
	}
	var crds []crd
	for _, object := range objects {
		if !isCRD(object) {
			continue
		}
		read, err := objectfile.Decode[crd](object)
		if err != nil || !isLabel(read.Spec.Names.Plural) {
			return nil, fmt.Errorf("%s is not a whole CustomResourceDefinition: it needs spec.group, spec.scope and spec.names", object.Position)
		}
		read.document, err = object.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.Position, err)
		}
		crds = append(crds, read)
	}
	return crds, nil
}
