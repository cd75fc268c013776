package overlay

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"lull.dev/lull/internal/adapter/apicall"
)

const (
	refPrefix = "#/components/schemas/"
	// publishWait is how long the schema of a new CRD may take to be served.
	publishWait = 3 * time.Second
)

// Schemas holds the OpenAPI schemas that a process has read from its server,
// which every account may do. The zero value is ready for use.
type Schemas struct{ kinds sync.Map }

// kindSchema is one kind's schema, with those that it refers to. Without a
// published one, root is empty: lists are then replaced whole, and nothing is defaulted.
type kindSchema struct {
	kind      apicall.Type
	root      string
	models    map[string]*spec.Schema
	converter managedfields.TypeConverter
}

func (s *Schemas) of(call *apicall.Call, kind apicall.Type) (*kindSchema, error) {
	collection := call.Named("", "")
	if known, ok := s.kinds.Load(collection); ok {
		return known.(*kindSchema), nil
	}
	schema := &kindSchema{kind: kind, models: map[string]*spec.Schema{}, converter: managedfields.NewDeducedTypeConverter()}
	giveUp := time.Now().Add(publishWait)
	err := wait.PollUntilContextCancel(call.Request.Context(), 100*time.Millisecond, true, func(context.Context) (bool, error) {
		document, err := call.Fetch("openapi/v3/"+call.GroupPath(), nil)
		switch {
		case apierrors.IsForbidden(err):
			return true, nil
		case err == nil:
			err = schema.load(document)
		case apierrors.IsNotFound(err):
			err = nil
		}
		return schema.root != "" || time.Now().After(giveUp), err
	})
	if err != nil {
		// Not wrapped: the program must not take it for its own write's error.
		return nil, fmt.Errorf("read the schema of %s: %s", kind.Kind, err.Error())
	}
	s.kinds.Store(collection, schema)
	return schema, nil
}

// load parses only what the kind refers to. A whole group would take many times the memory.
func (k *kindSchema) load(data []byte) error {
	var document struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return err
	}
	for name, model := range document.Components.Schemas {
		var header struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		if json.Unmarshal(model, &header) == nil && slices.Contains(header.Kinds, metav1.GroupVersionKind(k.kind.GVK())) {
			k.root = name
		}
	}
	if k.root == "" {
		return nil
	}
	reference := regexp.MustCompile(`"\$ref":\s*"` + refPrefix + `([^"]+)"`)
	for pending := []string{k.root}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		text := document.Components.Schemas[name]
		if k.models[name] != nil || text == nil {
			continue
		}
		k.models[name] = &spec.Schema{}
		if err := json.Unmarshal(text, k.models[name]); err != nil {
			return err
		}
		for _, match := range reference.FindAllSubmatch(text, -1) {
			pending = append(pending, string(match[1]))
		}
	}
	var err error
	k.converter, err = managedfields.NewTypeConverter(k.models, false)
	return err
}
