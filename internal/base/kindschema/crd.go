package kindschema

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type definition struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Schema struct {
				Root *Schema `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

// Among gives a kind's schema from files of CRDs, in YAML or JSON, or else what [Of] does.
func Among(crds [][]byte, kind schema.GroupVersionKind) (*Schema, error) {
	for _, file := range crds {
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(file)); ; {
			var crd definition
			if err := decoder.Decode(&crd); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("read a CRD: %w", err)
			}
			for _, version := range crd.Spec.Versions {
				defined := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
				if defined == kind && version.Schema.Root != nil {
					return version.Schema.Root.asObject(), nil
				}
			}
		}
	}
	return Of(kind), nil
}
