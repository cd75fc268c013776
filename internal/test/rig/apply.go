package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/shared/kube"
)

// Apply applies YAML as an administrator, with any status. It suits objects
// with fields that the function's own types leave out.
func (w *World) Apply(documents string) {
	w.Helper()
	objects, err := apply.Parse([]byte(documents))
	if err != nil {
		w.Fatalf("Apply cannot read the YAML: %v", err)
	}
	if len(objects) == 0 {
		w.Fatal("Apply was given no object")
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			w.applyCRD(object)
		} else {
			w.applyObject(object)
		}
	}
}

func (w *World) applyCRD(crd *unstructured.Unstructured) {
	w.Helper()
	document, _ := crd.MarshalJSON() // It came from JSON.
	require.NoError(w, w.Applier.Apply(w.Context(), document))
	w.done.Store("crd "+crd.GetName(), true)
}

func (w *World) applyObject(object *unstructured.Unstructured) {
	w.Helper()
	kind := w.kindOf(object.GroupVersionKind())
	if kind.Namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	}
	ref := kind.Ref(object.GetNamespace(), object.GetName())
	w.prepare(kind, ref)
	document, _ := object.MarshalJSON() // It came from JSON.
	options := metav1.PatchOptions{FieldManager: "lull-apply", Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	client := w.Dynamic(kind, ref.Namespace)
	_, err := client.Patch(w.Context(), ref.Name, types.ApplyPatchType, document, options)
	if status, _ := object.Object["status"].(map[string]any); err == nil && len(status) > 0 {
		_, err = client.Patch(w.Context(), ref.Name, types.ApplyPatchType, document, options, "status")
		err = kube.IgnoreNotFound(err) // Without that subresource, the first patch has set it.
	}
	if err != nil {
		w.Fatalf("apply %s: %v", ref, err)
	}
}

// prepare is for an object that the test is about to make.
func (w *World) prepare(kind kube.Kind, ref kube.Ref) {
	w.Helper()
	w.track(kind)
	w.useNamespace(ref.Namespace)
}

// kindOf prefers the world's own kinds, and then asks the server, since a
// plural cannot be guessed.
func (w *World) kindOf(wanted schema.GroupVersionKind) kube.Kind {
	w.Helper()
	spec, _ := w.Function.Configure(w.Settings) // A delivery reports the error.
	for _, kind := range append(kindsOf(spec), w.Kinds()...) {
		if kind.Group == wanted.Group && kind.Version == wanted.Version && kind.Name == wanted.Kind {
			return kind
		}
	}
	kind, served := w.discover(wanted)
	if !served && w.mayDefine(wanted.Group) {
		// The server lists a CRD's kind a moment after it serves it.
		_ = wait.PollUntilContextTimeout(w.Context(), 20*time.Millisecond, 10*time.Second, false, func(context.Context) (bool, error) {
			kind, served = w.discover(wanted)
			return served, nil
		})
	}
	if !served {
		w.Fatalf("the cluster has no kind %s in %q: correct the spelling, or add its CRD to the Suite's CRDs", wanted.Kind, wanted.GroupVersion())
	}
	return kind
}

func (c *Cluster) mayDefine(group string) (installed bool) {
	c.done.Range(func(key, _ any) bool {
		name, isCRD := strings.CutPrefix(key.(string), "crd ")
		installed = isCRD && strings.HasSuffix(name, "."+group)
		return !installed
	})
	return installed
}

func (w *World) discover(wanted schema.GroupVersionKind) (kind kube.Kind, served bool) {
	w.Helper()
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(w.Config))
	require.NoError(w, err)
	root := "/apis"
	if wanted.Group == "" {
		root = "/api"
	}
	body, err := client.Get().AbsPath(path.Join(root, wanted.Group, wanted.Version)).DoRaw(w.Context())
	if apierrors.IsNotFound(err) {
		return kind, false
	}
	require.NoError(w, err)
	var list metav1.APIResourceList
	require.NoError(w, json.Unmarshal(body, &list))
	for _, resource := range list.APIResources {
		if resource.Kind == wanted.Kind && !strings.Contains(resource.Name, "/") {
			return kube.Kind{Group: wanted.Group, Version: wanted.Version, Name: wanted.Kind, Plural: resource.Name, Namespaced: resource.Namespaced}, true
		}
	}
	return kind, false
}
