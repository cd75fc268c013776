package kindschema

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Published asks the API server for a kind's schema, which any account may do. The
// answer is too large for a cold start. It is nil if the server publishes none
// for the kind, as for a moment after its CRD is made.
func Published(ctx context.Context, config *rest.Config, kind schema.GroupVersionKind) (*Schema, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	root := "apis"
	if kind.Group == "" {
		root = "api"
	}
	body, err := client.Get().AbsPath("/openapi/v3", root, kind.Group, kind.Version).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the schema of %s: %w", kind.Kind, err)
	}
	var named document[*Schema]
	var tagged document[struct {
		Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	}]
	for _, target := range []any{&named, &tagged} {
		if err := json.Unmarshal(body, target); err != nil {
			return nil, fmt.Errorf("read the schema of %s: %w", kind.Kind, err)
		}
	}
	schemas := named.Components.Schemas
	for _, s := range schemas {
		s.link(schemas)
	}
	for name, tags := range tagged.Components.Schemas {
		if slices.Contains(tags.Kinds, kind) {
			return schemas[name].asObject(), nil
		}
	}
	return nil, nil
}

type document[T any] struct {
	Components struct {
		Schemas map[string]T `json:"schemas"`
	} `json:"components"`
}

// link puts the named schemas in place of the references within s, and gives what s stands for.
func (s *Schema) link(named map[string]*Schema) *Schema {
	switch {
	case s == nil:
		return nil
	case s.Ref != "":
		target := named[path.Base(s.Ref)]
		// A type that encodes itself, such as RawExtension, is published as an object with no fields.
		if target != nil && target.Type == "object" && target.Properties == nil && target.Values == nil {
			return nil
		}
		return target
	case len(s.AllOf) == 1 && s.AllOf[0].Ref != "":
		return s.AllOf[0].link(named)
	}
	for key, field := range s.Properties {
		s.Properties[key] = field.link(named)
	}
	s.Items, s.Values = s.Items.link(named), s.Values.link(named)
	return s
}
